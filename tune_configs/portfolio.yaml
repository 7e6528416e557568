# One policy for all assets, each sized to the same risk. Use --data for a file with a column for
# each ticker. For one agent for each asset, add `asset: each` to the grid.
description: One policy across many stocks, sized by volatility, that starts from holding them.
data:
  source: yahoo:AAPL,AMZN,BAC,GE,JPM,MSFT,PFE,T,WMT,XOM
market:
  fee_bps: 5
  borrow_bps: 50
  episode_length: 1024
  volatility_target: 0.25
  max_leverage: 3
features:
  returns: 0
  scaled_returns: [1, 5, 21, 63, 252]
  scaled_macd: [[8, 24], [32, 96]]
  volatility: [63]
  ranks: true
split:
  validation: 0.4
  retrain: all
prior: hold
preferred:
  market.act: mean
  method: exact
hidden: []
seeds: 3
updates: 100
lr: 0.02
grid:
  kl_coeff: [0.01, 0.1]
