"""How much of a Sharpe ratio is owed to trying many settings. Ratios here are for one bar."""

from itertools import combinations
from statistics import NormalDist

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.blocks import block_moments, mean_and_precision
from rllib_pgsl.evaluation.significance import CONFIDENCE
from rllib_pgsl.market.ledger import sharpe

NORMAL = NormalDist()
CROSS_VALIDATION_BLOCKS = 8
FEWEST_VALID_DATES = 2 * CROSS_VALIDATION_BLOCKS


def expected_best_sharpe(variance: float, trials: int) -> float:
    """What the best of so many settings scores when none has any skill."""
    gamma = np.euler_gamma
    quantiles = NORMAL.inv_cdf(1 - 1 / trials), NORMAL.inv_cdf(1 - 1 / (trials * np.e))
    return float(np.sqrt(variance) * ((1 - gamma) * quantiles[0] + gamma * quantiles[1]))


def probabilistic_sharpe(
    ratio: float, threshold: float, bars: int, skew: float, kurtosis: float
) -> float:
    """The confidence that the true Sharpe ratio is above a threshold."""
    error = np.sqrt(_sharpe_variance(ratio, skew, kurtosis) / (bars - 1))
    return NORMAL.cdf((ratio - threshold) / error)


def minimum_track_record(ratio: float, threshold: float, skew: float, kurtosis: float) -> float:
    """The bars needed to be 95% sure that a Sharpe ratio is above a threshold; NaN if it is not."""
    if ratio <= threshold:
        return np.nan
    needed = (NORMAL.inv_cdf(CONFIDENCE) / (ratio - threshold)) ** 2
    return 1 + _sharpe_variance(ratio, skew, kurtosis) * needed


def skew_and_kurtosis(returns: np.ndarray) -> tuple[float, float]:
    """Kurtosis is 3 for a normal, which also stands in for a series that never varies."""
    if np.ptp(returns) == 0:
        return 0.0, 3.0
    scores = (returns - returns.mean()) / returns.std()
    return float(np.mean(scores**2 * scores)), float(np.mean((scores**2) ** 2))


def deflated_sharpe(chosen: pd.Series, folds: list[pd.DataFrame], trials: int) -> float:
    """The confidence that the chosen settings' validation Sharpe is more than the luck of choosing.

    Every fold picks its own best, so the threshold is the mean of the folds' thresholds. Choosing
    afresh does not get less lucky as folds are added, as one choice on all their dates would.
    """
    returns = chosen[~chosen.index.duplicated()].dropna().to_numpy()  # Periods may overlap.
    candidates = _candidates(folds)
    if trials < 2 or not candidates or len(returns) < FEWEST_VALID_DATES:
        return np.nan
    thresholds = [expected_best_sharpe(_variance_across(fold), trials) for fold in candidates]
    threshold = float(np.average(thresholds, weights=[fold.shape[1] for fold in candidates]))
    ratio = float(sharpe(returns, 1))
    return probabilistic_sharpe(ratio, threshold, len(returns), *skew_and_kurtosis(returns))


def overfitting_probability(folds: list[pd.DataFrame]) -> float:
    """How often the best setting on half of a validation period is in the worse half on the rest.

    The mean over the folds that had a real choice to make.
    """
    choices = [fold for fold in _candidates(folds) if np.ptp(fold, axis=0).any()]
    return float(np.mean([_cross_validate(fold) for fold in choices])) if choices else np.nan


def _cross_validate(returns: np.ndarray) -> float:
    """[settings, dates] Combinatorially symmetric cross-validation."""
    blocks = range(CROSS_VALIDATION_BLOCKS)
    halves = np.array([np.isin(blocks, half) for half in combinations(blocks, len(blocks) // 2)])
    moments = block_moments(returns, len(blocks))
    inside, outside = (np.multiply(*mean_and_precision(moments @ h.T)) for h in (halves, ~halves))
    winner = outside[inside.argmax(0), np.arange(len(halves))]
    standing = np.sign(winner - outside).sum(0)  # Settings beaten less settings lost to.
    return float(np.mean((1 - np.sign(standing)) / 2))


def _candidates(folds: list[pd.DataFrame]) -> list[np.ndarray]:
    """[settings, dates] for each fold that is long enough, without the settings that diverged."""
    arrays = [fold.dropna(axis="columns").to_numpy(float).T for fold in folds]
    return [fold for fold in arrays if len(fold) and fold.shape[1] >= FEWEST_VALID_DATES]


def _variance_across(returns: np.ndarray) -> float:
    settings, dates = returns.shape
    # A lone survivor shows no spread, so take that of independent settings with no skill.
    return float(sharpe(returns, 1).var(ddof=1)) if settings > 1 else 1 / dates


def _sharpe_variance(ratio: float, skew: float, kurtosis: float) -> float:
    """Of an estimated Sharpe ratio, times the number of bars."""
    return max(1 - skew * ratio + (kurtosis - 1) / 4 * ratio**2, 1e-12)
