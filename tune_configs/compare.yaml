# Needs `rllib-pgsl setup-builtins` once. Every algorithm gets the same data, seeds, starting
# weights, steps and learning rates. Use --data for your own prices.
description: Our methods against RLlib's built-in PG, A2C and PPO, on a planted signal.
data:
  source: synthetic:planted?bars=15000
market:
  reward: scaled_return  # Has no memory, so every algorithm is paid the same.
  episode_length: 1000
split:
  folds: 1
  test_fraction: 0.5
  validation: 0.33
  refit: false
seeds: 5
updates: 120
updates_per_iteration: 4
gamma: 0.5
grid:
  method: [supervised, reinforce, a2c, ppo, rllib-pg, rllib-a2c, rllib-ppo]
  lr: [0.001, 0.003, 0.01]
