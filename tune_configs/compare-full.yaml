# For a cluster: about 700 million built-in steps. rllib-pg and rllib-a2c run on the driver's
# machine, so give the head many cores, and run `rllib-pgsl setup-builtins` there first.
description: Every method against RLlib's built-ins, with ten seeds and a full grid.
data:
  source: synthetic:planted?bars=60000
market:
  reward: scaled_return
  episode_length: 2000
split:
  folds: 1
  validation: 0.33
  refit: false
seeds: 10
updates: 800
grid:
  method: [supervised, exact, imitation, reinforce, a2c, ppo, rllib-pg, rllib-a2c, rllib-ppo]
  lr: [0.0001, 0.0003, 0.001, 0.003, 0.01]
  gamma: [0, 0.5, 0.9]
