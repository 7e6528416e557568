# Benhamou and Saltiel (ESANN 2020), and what it leaves out: unseen data and shuffled returns.
# docs/paper.md lists each choice made where the paper is silent.
description: The paper's experiment on Facebook, beside unseen data and shuffled returns.
data:
  source: yahoo:META
  start: 2012-05-18
market:
  fee_bps: 0
split:
  folds: 1
  test_start: 2018-12-31  # The first test decision, made at the paper's last close.
  validation: 0
  refit: false
seeds: 10
optimizer: sgd
updates: 250
updates_per_iteration: 10
variants:
  lr 0.05: {method: supervised, lr: 0.05}
  lr 0.25: {method: supervised, lr: 0.25}
  lr 0.5: {method: supervised, lr: 0.5}
  annealed: {method: supervised, lr: 0.5, lr_end: 0.001}
  equation 1: {method: reinforce, weight: episode, lr: 0.5}
  epsilon-greedy:
    {method: reinforce, weight: episode, lr: 0.05, epsilon: 0.25, epsilon_form: greedy}
  epsilon-greedy, daily rewards:
    {method: reinforce, weight: immediate, lr: 0.05, epsilon: 0.25, epsilon_form: greedy}
choose: annealed  # The paper's own pick. Nothing is chosen by a result.
test_curves: true
shuffles: 1
