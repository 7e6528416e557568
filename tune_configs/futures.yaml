# One linear policy for many futures, held near a rule that is half trend and half carry.
# docs/futures.md has the study, and says how to get such data. Carry and groups are optional:
#   rllib-pgsl run futures --data prices.csv --set data.join.carry=carry.csv \
#     --set data.asset_table=groups.csv
description: Mean positions across futures, sized by volatility, with trend and carry as the prior.
data:
  source: synthetic:relative
  adjusted: true  # Futures do not split.
market:
  fee_bps: 2
  act: mean
  reward: mean_variance
  episode_length: 100000  # Every update sees the whole training period.
  volatility_target: 0.15
  portfolio_volatility_target: 0.1
  max_leverage: 20
features:
  returns: 0
  scaled_returns: [1, 21, 63, 126, 252]
  scaled_macd: [[8, 24], [16, 48], [32, 96]]
  scaled_columns:
    carry?: [20, 120]
prior: [trend, "sign:carry?:20"]
kl_coeff: 0.3
prior_confidence: 0.8
split:
  folds: 4y
  validation: 0.5
  retrain: all
method: exact
hidden: []
seeds: 1  # It starts at the prior and samples nothing, so every seed would be the same.
lr: 0.03
lr_end: 0
updates: 40
updates_per_iteration: 40
