"""What is fixed before anything trains: the data, the folds and the settings to try."""
