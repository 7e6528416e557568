"""How often the interval alone errs, with no edge. Run `python -m benchmarks.bootstrap_size`."""

from collections import Counter

import numpy as np

from rllib_pgsl.data.synthetic import noise
from rllib_pgsl.evaluation.significance import compare_sharpe

for bars in (100, 500, 2_500):
    for memory in (1, 60):
        verdicts = Counter()
        for seed in range(2_000):
            r = noise(np.random.default_rng([bars, seed]), bars + 500)["return"]
            agent = np.sign(np.convolve(r, np.ones(memory))[: len(r) - 2]) * r[2:]
            verdicts[compare_sharpe(agent[-bars:], r[-bars:], 252).verdict] += 1
        print(bars, memory, verdicts)
