"""A run, from its settings to its verdict. `run.py` has the steps in order."""
