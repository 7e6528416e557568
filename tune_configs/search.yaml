# Each fold has its own Optuna search and its own ASHA rungs, steered by validation Sharpe alone.
description: An Optuna search with ASHA pruning.
data:
  source: sample:nasdaq
method: a2c
seeds: 3
updates: 180
search:
  algorithm: optuna
  trials: 12
  asha: true
  space:
    lr: {loguniform: [0.0003, 0.03]}
    entropy_coeff: {uniform: [0, 0.1]}
    hidden: {choice: [[16], [64, 64]]}
