"""Many strategies at once: is any better than the benchmark, and which are tied for best?

Both tests compare means, so they are given `block_sharpes`, which also makes their cost independent
of the number of dates. SciPy is slow to import, and is loaded late.
"""

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.blocks import block_count, block_sharpes
from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.evaluation.significance import ALLOWANCE, CONFIDENCE, FEWEST_DATES, ROUNDING
from rllib_pgsl.market.ledger import sharpe

RESAMPLES = 4_000
MOST_BLOCKS = 200
COLUMNS = ["kind", "name", "method", "rank", "test_sharpe", "p_value", "tied_with_best"]


def spa_p_value(
    strategies: np.ndarray, benchmark: np.ndarray, allowance: float = ALLOWANCE
) -> float:
    """Hansen's test that no strategy has a higher Sharpe ratio than the benchmark.

    Args:
        strategies: [strategies, dates] Net returns.
    """
    if len(strategies) < 2 or len(benchmark) < FEWEST_DATES:
        return np.nan
    leads = _scores(strategies) - _scores(benchmark)
    leads = leads[leads.std(-1) > ROUNDING]  # A copy of the benchmark has no lead to test.
    if not len(leads):
        return 1.0
    leads -= (1 - 1 / allowance) * leads.mean(-1, keepdims=True)  # The same as wider errors.
    return superior_predictive_ability(leads)


def superior_predictive_ability(leads: np.ndarray) -> float:
    """[strategies, independent periods] Hansen's studentised, consistent p-value."""
    count = leads.shape[1]
    mean, variance = leads.mean(1, keepdims=True), leads.var(1, keepdims=True)
    evenly = np.full(count, 1 / count)
    weights = np.random.default_rng(0).multinomial(count, evenly, RESAMPLES).T / count
    moved = (leads - mean) @ weights
    resampled = (leads - mean) ** 2 @ weights - moved**2
    resampled = np.where(resampled > 1e-12 * variance, resampled, variance)
    # Under the null, a strategy that is clearly behind stays behind, and the rest have no lead.
    behind = mean < -np.sqrt(2 * np.log(np.log(count)) * variance / count)
    best_by_luck = ((moved + behind * mean) / np.sqrt(resampled)).max(0)
    return float((best_by_luck > (mean / np.sqrt(variance)).max()).mean())


def lead_p_values(strategies: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """[strategies, dates] to [strategies]: one-sided t-tests of a higher Sharpe than `rival`'s."""
    from scipy.special import stdtr

    leads = _scores(strategies) - _scores(rival)
    errors = np.maximum(leads.std(-1, ddof=1) / np.sqrt(leads.shape[1]), ROUNDING)
    return stdtr(leads.shape[1] - 1, -leads.mean(-1) / errors)


def tie_p_values(strategies: np.ndarray) -> np.ndarray:
    """[strategies, dates] to [strategies]: below 0.05, a strategy is shown not to be the best.

    Each is its worst defeat in a paired t-test, with Bonferroni's correction for every ordered
    pair, so that the 5% covers dropping any one of several equally good strategies.
    """
    if strategies.shape[1] < FEWEST_DATES:
        return np.ones(len(strategies))
    scores = _scores(strategies)
    errors = _pairwise_errors(scores)
    copies = errors < 1e-7  # They cannot be told apart, and count as one strategy.
    distinct = len(np.unique(copies.argmax(1)))
    if distinct == 1:
        return np.ones(len(strategies))
    from scipy.special import stdtr

    means = scores.mean(1)
    worst = ((means[:, None] - means) / np.where(copies, np.inf, ALLOWANCE * errors)).min(1)
    return np.minimum(distinct * (distinct - 1) * stdtr(scores.shape[1] - 1, worst), 1)


def ranking(evidence: Evidence) -> pd.DataFrame:
    """Settings, then methods, each best first by test Sharpe."""
    settings, fold = evidence.tested, evidence.fold_by_date
    if settings.empty:
        return pd.DataFrame(columns=COLUMNS)
    per_year = evidence.ledger.panel.dates_per_year
    members = pd.Series(evidence.methods, dtype=str)[settings.columns]
    methods = {
        method: method_returns(settings[names.index], evidence.valid_returns, fold)
        for method, names in members.groupby(members)
    }
    by_setting = _rank(settings, per_year).assign(kind="setting", method=members)
    by_method = _rank(pd.DataFrame(methods), per_year).assign(kind="method")
    by_method["method"] = by_method.index
    return pd.concat([by_setting, by_method]).reset_index(names="name")[COLUMNS]


def method_returns(
    settings: pd.DataFrame, valid_returns: list[pd.DataFrame], fold: np.ndarray
) -> np.ndarray:
    """[dates] A method's test returns: in each fold, those of its best setting on validation.

    Where there is nothing to choose by, its settings get equal shares. Test returns never choose.
    """
    returns = settings.mean(axis="columns").to_numpy(copy=True)
    folds = np.unique(fold)
    if len(folds) != len(valid_returns):
        return returns
    for number, valid in zip(folds, valid_returns, strict=True):
        candidates = valid.filter(items=settings.columns).dropna(axis="columns")
        if not candidates.empty:
            best = candidates.columns[sharpe(candidates.to_numpy().T, 1).argmax()]
            returns[fold == number] = settings[best].to_numpy()[fold == number]
    return returns


def _rank(returns: pd.DataFrame, bars_per_year: float) -> pd.DataFrame:
    strategies = returns.to_numpy(float).T
    table = pd.DataFrame({"test_sharpe": sharpe(strategies, bars_per_year)}, returns.columns)
    table["p_value"] = tie_p_values(strategies)
    table["rank"] = table["test_sharpe"].round(9).rank(method="min", ascending=False).astype(int)
    table["tied_with_best"] = table["p_value"] > 1 - CONFIDENCE
    return table.sort_values("rank", kind="stable")


def _scores(returns: np.ndarray) -> np.ndarray:
    return block_sharpes(returns, min(block_count(returns.shape[-1]), MOST_BLOCKS))


def _pairwise_errors(scores: np.ndarray) -> np.ndarray:
    """[strategies, strategies] The standard error of each difference in mean score."""
    covariance = np.atleast_2d(np.cov(scores)) / scores.shape[1]
    variance = covariance.diagonal()
    return np.sqrt(np.maximum(variance + variance[:, None] - 2 * covariance, 0))
