# One loss, and a different label in each variant. docs/methods.md has the formulas.
description: The label makers, one after another, on a planted signal with fees.
data:
  source: synthetic:planted?bars=15000
split:
  folds: 1
  validation: 0.33
  refit: false
seeds: 4
updates: 100
updates_per_iteration: 4
grid:
  lr: [0.001, 0.01]
variants:
  episode reward: {method: reinforce, weight: episode}
  episode reward less baseline: {method: reinforce, weight: episode, baseline: running}
  reward to go: {method: reinforce, weight: to_go}
  discounted: {method: reinforce, weight: discounted}
  immediate: {method: reinforce, weight: immediate}
  sign only: {method: reinforce, weight: immediate, sign_labels: true}
  a2c Monte Carlo: {method: a2c, advantage: monte_carlo, critic_target: monte_carlo}
  a2c TD: {method: a2c, advantage: td, critic_target: td}
  a2c GAE: {method: a2c}
  a2c shared layers: {method: a2c, vf_share_layers: true}
  ppo: {method: ppo}
  exact: {method: exact}
  supervised: {method: supervised}
  imitation: {method: imitation}
