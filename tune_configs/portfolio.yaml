# One policy for all assets, scored as an equally weighted portfolio. Use --data for a file with
# a column for each ticker. For one agent for each asset, add `asset: each` to the grid.
description: One policy across many stocks, walk-forward, after fees and borrow.
data:
  source: yahoo:AAPL,AMZN,BAC,GE,JPM,MSFT,PFE,T,WMT,XOM
market:
  fee_bps: 5
  borrow_bps: 50
  episode_length: 512
features:
  returns: 5
  momentum: [21, 63, 252]
  volatility: [21, 63]
  macd: true
  rsi: [14]
seeds: 3
updates: 100
episodes_per_update: 8
grid:
  method: [supervised, reinforce]
  lr: [0.001, 0.003]
