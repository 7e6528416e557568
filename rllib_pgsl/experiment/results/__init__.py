"""From stored agents to each fold's choice, the backtest and the tables."""
