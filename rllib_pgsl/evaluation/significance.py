"""Is one Sharpe ratio really above another? A studentised, paired block bootstrap."""

from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist
from typing import Literal

import numpy as np

from rllib_pgsl.evaluation.blocks import (
    block_count,
    block_moments,
    mean_and_precision,
    sharpe_gradient,
)
from rllib_pgsl.market.ledger import RUIN, sharpe

Verdict = Literal["beats", "loses", "unclear"]

CONFIDENCE = 0.95
POWER = 0.8
FEWEST_DATES = 100
FEWEST_DATES_FOR_POWER = 250
RESAMPLES = 2_000
# A slow position depends on returns from many blocks back, which resampling blocks cannot see.
# Every test widens its standard errors by this much, which the calibration shows to be enough.
ALLOWANCE = 1.1
# An agent that starts as its benchmark may differ from it by such a position alone, and needs more.
TILT_ALLOWANCE = 1.3
ROUNDING = 1e-9  # Sharpe ratios this close differ only by floating-point error.


@dataclass(frozen=True)
class Comparison:
    """Annualised Sharpe ratios. The last three are NaN for a test that is too short."""

    verdict: Verdict
    agent_sharpe: float
    benchmark_sharpe: float
    difference: float
    low: float
    high: float
    detectable: float
    """The true difference that a test like this one would detect four times in five."""

    def after_ruin(self, ruined: bool) -> "Comparison":
        """No `beats` if an asset was ruined, a loss that a portfolio's returns dilute."""
        return replace(self, verdict="unclear") if ruined and self.verdict == "beats" else self


def compare_sharpe(
    agent: np.ndarray, benchmark: np.ndarray, bars_per_year: float, allowance: float = ALLOWANCE
) -> Comparison:
    """The verdict on an agent's net returns against a benchmark's, both [dates]. Deterministic."""
    pair = np.array([agent, benchmark], dtype=float)
    if not np.isfinite(pair).all():
        raise ValueError("Returns must be finite to be compared.")
    agent_sharpe, benchmark_sharpe = sharpe(pair, bars_per_year).tolist()
    difference = agent_sharpe - benchmark_sharpe
    margin, error = allowance * np.sqrt(bars_per_year) * np.array(_margin_and_error(pair))
    low, high = float(difference - margin), float(difference + margin)
    # An error estimated from few blocks is uncertain, which costs power. The 4 is from simulation.
    few_blocks = 1 + 4 / block_count(len(benchmark))
    detectable = float(few_blocks * (margin + NormalDist().inv_cdf(POWER) * error))
    if len(benchmark) < FEWEST_DATES_FOR_POWER:
        detectable = np.nan
    verdict = _verdict(pair, low, high)
    return Comparison(verdict, agent_sharpe, benchmark_sharpe, difference, low, high, detectable)


def _verdict(pair: np.ndarray, low: float, high: float) -> Verdict:
    agent, benchmark = pair
    if agent.min() <= RUIN:  # One bar of -100% may leave a fine Sharpe ratio, but nothing else.
        return "unclear" if benchmark.min() <= RUIN else "loses"
    if high < -ROUNDING:
        return "loses"
    # Cash is ahead in any falling market, which shows nothing about an agent that never left it.
    return "beats" if low > ROUNDING and agent.any() else "unclear"


def _margin_and_error(pair: np.ndarray) -> tuple[float, float]:
    """Half the interval's width, and the standard error, of the difference for one bar."""
    if pair.shape[-1] < FEWEST_DATES:
        return np.nan, np.nan
    blocks = block_count(pair.shape[-1])
    moments = block_moments(pair, blocks)
    (observed,), (error,) = _difference_and_error(moments, np.ones((1, blocks)))
    if error < ROUNDING:
        return 0.0, 0.0
    differences, errors = _difference_and_error(moments, _times_drawn(blocks))
    # A resample that misses the few blocks in which the two differ has no error to divide by.
    pivots = np.abs(differences - observed) / np.maximum(errors, error / 4)
    return float(np.quantile(pivots, CONFIDENCE) * error), float(error)


@lru_cache(maxsize=1)
def _times_drawn(blocks: int) -> np.ndarray:
    """[resamples, blocks] How often each resample, drawn with replacement, holds each block."""
    drawn = np.random.default_rng(0).integers(blocks, size=(RESAMPLES, blocks))
    drawn += blocks * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


def _difference_and_error(moments: np.ndarray, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each resample's difference in Sharpe ratio and its delta-method standard error.

    Args:
        moments: [3, 2, blocks] Of the agent and of the benchmark.
        drawn: [resamples, blocks] The same for both, which is what pairs them.
    """
    totals = moments @ drawn.T
    mean, precision = mean_and_precision(totals)
    agent, benchmark = mean * precision
    gradient = sharpe_gradient(totals) * np.array([[1], [-1]])
    influence = gradient.reshape(6, -1).T @ moments.reshape(6, -1)
    return agent - benchmark, np.sqrt((drawn * influence**2).sum(-1))
