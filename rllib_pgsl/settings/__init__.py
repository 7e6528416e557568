"""The schema of an experiment. Imports nothing heavy, so that a typo is reported at once."""
