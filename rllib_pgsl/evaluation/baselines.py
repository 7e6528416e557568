"""Simple strategies to measure an agent against. Each gives positions for the same ledger."""

from collections.abc import Sequence

import numpy as np

from rllib_pgsl.data.asset import Asset

_LONGEST_LOOK_BACK = 252


def best_position(forecast: np.ndarray, positions: Sequence[float]) -> np.ndarray:
    """The largest position on offer where the forecast is up, and the smallest where it is not."""
    return np.where(forecast > 0, max(positions), min(positions))


def trailing_return(asset: Asset) -> np.ndarray:
    """[bars] Time-series momentum's forecast: the past year's return, or the past 252 bars'."""
    prices = asset.bars["price"].to_numpy()
    look_back = min(round(asset.bars_per_year), _LONGEST_LOOK_BACK)
    return prices / prices[np.maximum(np.arange(len(prices)) - look_back, 0)] - 1


def linear_forecast(features: np.ndarray, returns: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Least squares of the returns earned on the features, applied to `unseen` features."""
    mean = features.mean(0, dtype=float)
    centred = features - mean
    slopes = np.linalg.lstsq(centred.T @ centred, centred.T @ returns, rcond=1e-10)[0]
    return (unseen - mean) @ slopes + returns.mean()
