# Offline, on the Nasdaq prices that ship with `arch`. Use --data for your own.
description: A small walk-forward sweep of REINFORCE, after fees.
data:
  source: sample:nasdaq
market:
  fee_bps: 5
  lag: 1
split:
  folds: 4
method: reinforce
seeds: 5
updates: 150
grid:
  lr: [0.001, 0.003, 0.01]
