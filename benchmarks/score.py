"""How long `rllib-pgsl score` takes on 500 assets over 20 years, and its peak memory.

python -m benchmarks.score [wide|long|function ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ASSETS, BARS = 500, 20 * 252
RULE = """import numpy as np

def rule(prices):
    return np.tanh(10 * (prices / prices.rolling(50, min_periods=1).mean() - 1))
"""
POSITIONS = {"wide": "wide.csv", "long": "long.csv", "function": "rule.py:rule"}


def write_inputs(folder):
    """Prices to six digits, and positions of any size that change on every bar, unrounded."""
    returns = np.random.default_rng(0).normal(0.0003, 0.015, (BARS, ASSETS))
    dates = pd.bdate_range("2005-01-03", periods=BARS, name="date")
    names = pd.Index([f"S{number:03}" for number in range(ASSETS)], name="asset")
    prices = pd.DataFrame(100 * np.exp(returns.cumsum(0)), dates, names)
    prices.to_csv(folder / "prices.csv", float_format="%.6g")
    (folder / "rule.py").write_text(RULE)
    exec(RULE, code := {})
    positions = code["rule"](pd.read_csv(folder / "prices.csv", index_col=0)[names])
    positions.to_csv(folder / "wide.csv")
    positions.rename_axis(columns="asset").stack().rename("position").to_csv(folder / "long.csv")


def measure(folder, positions):
    """Seconds on the clock, seconds of CPU, and peak gigabytes."""
    command = [sys.executable, "-m", "rllib_pgsl", "score", positions, "--data", "prices.csv"]
    started = time.monotonic()
    process = subprocess.Popen([*command, "--out", "run"], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(Path(scratch))
        for shape in sys.argv[1:] or POSITIONS:
            seconds, cpu, gigabytes = measure(scratch, POSITIONS[shape])
            print(f"{shape:9}{seconds:5.1f} s {cpu:5.1f} s of CPU {gigabytes:5.2f} GB")
