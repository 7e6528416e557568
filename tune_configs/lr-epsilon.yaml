description: Learning rate against epsilon, for REINFORCE.
data:
  source: sample:nasdaq
method: reinforce
seeds: 4
updates: 150
grid:
  lr: [0.0003, 0.001, 0.003, 0.01]
  epsilon: [0, 0.1, 0.25]
