"""Reward formulas, in plain arithmetic so that numpy and torch run the same lines.

Payoffs are in units of the asset's deviation, so the floors mean the same on any asset.
"""

from typing import TYPE_CHECKING

import numpy as np

from rllib_pgsl.market.backend import Array

if TYPE_CHECKING:
    from rllib_pgsl.settings.market import MarketSettings

MIN_VARIANCE = 0.01
"""An agent that barely trades would otherwise be paid without bound for its first trade."""
ADAPTATION = 0.01
"""How fast the differential Sharpe ratio forgets: about 100 bars."""
_LEAST_EQUITY = 1e-6  # Keeps the log return of ruin finite.


def payoffs(net: Array, deviation: Array, reward: str, aversion: Array = 0.0) -> Array:
    """Net returns in the reward's units: logs, or else multiples of the deviation.

    `aversion` is the Sharpe ratio for one bar at which `mean_variance` wants full size.
    """
    if reward == "log_return":
        bounded = net.clip(min=_LEAST_EQUITY - 1)
        return bounded.log1p() if hasattr(bounded, "log1p") else np.log1p(bounded)
    scaled = net / deviation
    return scaled - aversion / 2 * scaled**2 if reward == "mean_variance" else scaled


def utility(returns: Array, deviation: float, market: "MarketSettings", per_year: float) -> Array:
    """[..., dates] to [...]: a portfolio's reward for one bar, from its net returns."""
    paid = payoffs(returns, deviation, market.reward, market.risk_aversion / per_year**0.5)
    if market.reward != "sharpe":
        return paid.mean(-1)
    mean = paid.mean(-1)
    return bar_sharpe(mean, (paid**2).mean(-1) - mean**2, MIN_VARIANCE)


def moments(total: Array, squares: Array, count: Array) -> tuple[Array, Array]:
    """Mean and sample variance, from the sum and the sum of squares."""
    mean = total / count
    return mean, (squares - total * mean) / (count - 1).clip(min=1)


def bar_sharpe(mean: Array, variance: Array, floor: float = 1e-12) -> Array:
    """Sharpe for one bar. It is 0 for an agent that never trades."""
    return mean / variance.clip(min=floor) ** 0.5


def sharpe_share(net: Array, mean: Array, variance: Array) -> Array:
    """One bar's first-order share of a Sharpe ratio whose moments are about the given ones."""
    variance = variance.clip(min=MIN_VARIANCE)
    return (net - mean / (2 * variance) * (net - mean) ** 2) / variance**0.5


def differential_sharpe(net: Array, mean: Array, square: Array) -> Array:
    """Moody and Saffell's reward, from the moving moments before this bar."""
    variance = (square - mean**2).clip(min=MIN_VARIANCE)
    return (square * (net - mean) - mean * (net**2 - square) / 2) / variance**1.5
