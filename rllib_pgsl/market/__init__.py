"""Prices as a panel, and the one path through it: features, levels, sizing and the ledger.

`env.py` and what it imports also run beside Ray 2.7.2, so they need only numpy and Gymnasium.
"""
