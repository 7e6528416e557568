method: reinforce
labels: null
seeds: 1
optimizer: adam
lr: 0.003
lr_end: null
updates: 9
updates_per_iteration: 3
episodes_per_update: 1
patience: null
weight_decay: 0.0
grad_clip: null
epsilon: 0.0
epsilon_end: null
epsilon_form: mix
entropy_coeff: 0.0
gamma: 0.5
weight: discounted
baseline: 0.0
sign_labels: false
advantage: gae
critic_target: gae
gae_lambda: 0.95
normalize_advantages: false
vf_share_layers: false
vf_loss_coeff: 0.5
clip_param: 0.2
ppo_epochs: 4
hidden:
- 2
network: null
device: cpu
description: ''
data:
  source: synthetic:planted?bars=200
  start: null
  end: null
  assets: []
  extra_columns: []
  interval: 1d
  bars_per_year: null
  date_column: null
  price_column: null
  ticker_column: null
  date_format: null
  day_first: null
  decimal: null
  separator: null
  header: true
  encoding: utf-8
  sheet: null
  real_jumps: []
market:
  lag: 1
  fee_bps: 5.0
  borrow_bps: 0.0
  risk_free: 0.0
  positions:
  - 0.0
  - 1.0
  - -1.0
  mode: positions
  reward: sharpe
  episode_length: 2048
features:
  returns: 2
  momentum: []
  volatility: []
  macd: false
  rsi: []
  columns: []
  function: null
split:
  folds: 1
  test_start: null
  test_fraction: 0.15
  validation: 0.25
  window: expanding
  refit: false
search:
  space:
    lr:
      uniform: null
      loguniform:
      - 0.0001
      - 0.3
      integer: null
      choice: null
    gamma:
      uniform:
      - 0.999
      - 0.9999
      loguniform: null
      integer: null
      choice: null
  algorithm: random
  trials: 3
  time_budget_s: null
  parallel: 2
  seed: 0
  asha: false
asset: null
stack: learner
grid: {}
variants: {}
choose: null
shuffles: 0
test_curves: false
num_env_runners: 0
placement_strategy: PACK
seeds_per_trial: null
checkpoint_s: 30.0
