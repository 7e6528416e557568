"""Temporary settings, under the names that `experiment/sweep.py` imports."""

from rllib_pgsl.rllib.internals import attribute, environment

__all__ = ["attribute", "environment"]
