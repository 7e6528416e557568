"""Random prices, and tables of them."""

import numpy as np
import pandas as pd


def walk(bars, seed=0, step=0.01, first=100):
    return first * np.exp(np.random.default_rng(seed).normal(0, step, bars).cumsum())


def table(spacing="B", **columns):
    """Columns by date, from Monday 2024-01-01."""
    frame = pd.DataFrame(columns)
    return frame.set_axis(pd.date_range("2024", periods=len(frame), freq=spacing, name="Date"))
