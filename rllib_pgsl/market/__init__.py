"""Features, the ledger, rewards and the Gymnasium environments.

`ledger`, `rewards`, `tables` and `env` need only numpy and Gymnasium, so that Ray 2.7.2's
side environment can import them.
"""
