"""The run folder, and stored agents with their predictions. No pickles, and no Ray."""
