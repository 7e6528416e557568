"""Metrics, baselines, significance and the verdict."""
