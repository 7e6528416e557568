"""Thin adapters between `learning` and RLlib, and the starting or joining of Ray."""
