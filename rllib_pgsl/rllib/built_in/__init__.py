"""RLlib's own PG, A2C and PPO, trained on our market and scored by our ledger."""
