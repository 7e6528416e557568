"""The usual figures of one series of net returns. NaN stands for "not defined"."""

import numpy as np
from numpy.typing import ArrayLike

from rllib_pgsl.market.ledger import sharpe

DAYS_A_YEAR = 365.25
LONG_WEEKEND_DAYS = 3


def log_equity(returns: np.ndarray) -> np.ndarray:
    """[dates] The logarithm of what 1 has grown to, which no length of history overflows."""
    with np.errstate(divide="ignore"):
        return np.log1p(returns).cumsum()


def drawdown(returns: np.ndarray) -> np.ndarray:
    """[dates] The fall from the highest equity so far, the start included: from -1 to 0."""
    path = log_equity(returns)
    return np.expm1(path - np.maximum.accumulate(np.maximum(path, 0)))


def calendar_years(start: np.datetime64, dates: np.ndarray, bars_per_year: float) -> float:
    """The years from `start` to the last of the bars that end on `dates`, gaps included."""
    elapsed = float((dates[-1] - start) / np.timedelta64(1, "D")) / DAYS_A_YEAR
    counted = len(dates) / bars_per_year
    # A few sessions of intraday bars must bear their share of nights and weekends, and no more.
    intraday = bars_per_year > DAYS_A_YEAR + 1
    gapless = abs(elapsed - counted) * DAYS_A_YEAR <= LONG_WEEKEND_DAYS
    return counted if intraday and gapless else elapsed


def cagr(returns: np.ndarray, years: float) -> float:
    """The yearly rate that compounds to the same final equity."""
    with np.errstate(over="ignore"):
        rate = np.expm1(log_equity(returns)[-1] / years)
    return float(rate) if np.isfinite(rate) else np.nan


def sortino(returns: np.ndarray, bars_per_year: float) -> float:
    """The annualised mean over the root mean square of the losses."""
    downside = np.sqrt(np.mean(np.minimum(returns, 0) ** 2))
    return float(returns.mean() / downside * np.sqrt(bars_per_year)) if downside else np.nan


def regress(returns: np.ndarray, hold: np.ndarray) -> tuple[float, float]:
    """The intercept and the slope of a regression on holding."""
    if np.ptp(hold) == 0:
        return np.nan, np.nan
    centred = hold - hold.mean()
    beta = float(centred @ returns / (centred @ centred))
    return float(returns.mean() - beta * hold.mean()), beta


def performance(series: ArrayLike, bars_per_year: float, years: float) -> dict[str, float]:
    """One row of a table.

    Args:
        series: [4, dates] A strategy's returns, holding's, the benchmark's, and the equity traded.
    """
    returns, hold, benchmark, traded = np.asarray(series)
    alpha, beta = regress(returns, hold)
    return {
        "bars": len(returns),
        "sharpe": float(sharpe(returns, bars_per_year)),
        "hold_sharpe": float(sharpe(hold, bars_per_year)),
        "benchmark_sharpe": float(sharpe(benchmark, bars_per_year)),
        "sortino": sortino(returns, bars_per_year),
        "cagr": cagr(returns, years),
        "max_drawdown": float(drawdown(returns).min()),
        "turnover": float(traded.mean() * bars_per_year),
        "alpha": alpha * bars_per_year,
        "beta": beta,
    }
