"""A year of daily updates of a small study. Run `python -m benchmarks.daily_updates [DAYS]`.

The vendor rescales and rounds its whole history at a dividend each quarter. No row of returns.csv
and no stored trial may ever change, and each position on record must be the one that `predict`
gave on its day. Exits with an error otherwise.
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import rllib_pgsl

FIRST_BARS, DIVIDEND_EVERY, DIVIDEND = 600, 63, 0.007
STUDY = {
    "seeds": 2,
    "updates": 10,
    "hidden": [4],
    "method": "exact",
    "prior": "trend:20",
    "choose": "exact",
    "features": {"returns": 3, "ranks": True},
    "market": {"act": "mean", "volatility_target": 0.15, "portfolio_volatility_target": 0.1},
    "split": {"folds": 2, "test_fraction": 0.4},
}


def total_returns(bars):
    """Three assets, each with holidays of its own."""
    random = np.random.default_rng(0)
    growth = np.exp(random.normal(0, 0.01, (bars, 3)).cumsum(0))
    dates = pd.bdate_range(end=pd.Timestamp.now().normalize(), periods=bars)
    prices = pd.DataFrame(100 * growth, dates, ["A", "B", "C"])
    return prices.mask(random.random(prices.shape) < [0, 0.03, 0.03])


def as_published(prices, bars):
    return (prices[:bars] * (1 - DIVIDEND) ** (bars // DIVIDEND_EVERY)).round(2)


def past(result):
    trials = result.path.glob("trials/*.safetensors")
    return {
        *result.returns.itertuples(index=False),
        *((each, each.read_bytes()) for each in trials),
    }


def main(folder, days):
    prices, said, seconds = total_returns(FIRST_BARS + days), {}, []
    result = rllib_pgsl.run(STUDY, data=as_published(prices, FIRST_BARS), out=folder)
    folds = len(result.summary["periods"])
    for bars in range(FIRST_BARS + 1, len(prices) + 1):
        before, started = past(result), time.process_time()
        result = rllib_pgsl.update(result, as_published(prices, bars))
        seconds.append(time.process_time() - started)
        assert before < past(result), f"the past changed on {prices.index[bars - 1]}"
        for asset, row in result.predict(as_published(prices, bars)).iterrows():
            said[pd.Timestamp(row["as_of"]), asset] = row["position"]
    recorded = result.decisions.set_index(["date", "asset"])["position"]
    gaps = [abs(position - recorded[cell]) for cell, position in said.items() if cell in recorded]
    assert max(gaps) < 1e-5, "a position on record is not the one that predict gave"
    print(
        f"{days} updates trained {len(result.summary['periods']) - folds} new folds and left the "
        f"past unchanged. {len(gaps)} positions are within {max(gaps):.1g} of predict's. The "
        f"median update took {median(seconds):.2f} s of CPU.\n{result.summary['live']['sentence']}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name) / "run", int(sys.argv[1]) if sys.argv[1:] else 252)
