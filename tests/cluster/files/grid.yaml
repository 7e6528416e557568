data: {source: prices.csv}
labels: mine.py:clipped
seeds: 2
updates: 30
hidden: [8]
checkpoint_s: 0
split: {folds: 1, refit: false}
grid:
  lr: [0.003, 0.03]
  epsilon: [0, 0.25]
