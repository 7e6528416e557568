"""Folds, the Tune sweep, choosing and scoring."""
