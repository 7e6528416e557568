"""The features that are made from one asset's prices."""

import numpy as np
import pandas as pd

from rllib_pgsl.settings.features import FeatureSettings

VOLATILITY_BARS = 60
"""The window of the volatility by which features are scaled."""


def indicators(price: pd.Series, settings: FeatureSettings) -> dict[str, pd.Series]:
    """Each indicator by its name. It is NaN while it warms up."""
    returns, log_price = price.pct_change(), np.log(price)
    narrow = returns.astype(np.float32)
    columns = {f"return_{back}": narrow.shift(back) for back in range(settings.returns)[::-1]}
    columns |= {f"momentum_{n}": log_price.diff(n) for n in settings.momentum}
    columns |= {f"volatility_{n}": returns.rolling(n).std() for n in settings.volatility}
    columns |= {f"rsi_{n}": _rsi(price, n) for n in settings.rsi}
    if settings.macd:
        macd = _average(price, 12) - _average(price, 26)
        columns |= {"macd": macd / price, "macd_gap": (macd - _average(macd, 9)) / price}
    if settings.scaled_returns:
        deviation = _positive(volatility(price, VOLATILITY_BARS))
        for n in settings.scaled_returns:
            columns[f"scaled_return_{n}"] = log_price.diff(n) / (deviation * np.sqrt(n))
    for short, long in settings.scaled_macd:
        columns[f"scaled_macd_{short}_{long}"] = _scaled_macd(price, short, long)
    return columns


def volatility(price: pd.Series, window: int) -> pd.Series:
    """The deviation of one bar's return, exponentially weighted with the span `window`.

    It is NaN for the first third of the window.
    """
    return price.pct_change().ewm(span=window, min_periods=max(window // 3, 2)).std()


def over_volatility(values: pd.Series, price: pd.Series, bars_per_year: float) -> pd.Series:
    """`values` over the price's yearly volatility."""
    return values / (_positive(volatility(price, VOLATILITY_BARS)) * np.sqrt(bars_per_year))


def _scaled_macd(price: pd.Series, short: int, long: int) -> pd.Series:
    """The MACD of Baz et al. (2015): over the price's 63-bar deviation, then over its own.

    The second window is 252 bars, and starts when half full to keep the warm-up under a year.
    """
    macd = price.ewm(alpha=1 / short).mean() - price.ewm(alpha=1 / long).mean()
    macd /= _positive(price.rolling(63).std())
    return macd / _positive(macd.rolling(252, min_periods=126).std())


def _positive(deviation: pd.Series) -> pd.Series:
    return deviation.where(deviation > 0)


def _average(values: pd.Series, span: int) -> pd.Series:
    return values.ewm(span=span, adjust=False, min_periods=span).mean()


def _rsi(price: pd.Series, horizon: int) -> pd.Series:
    change = price.diff()
    gain, move = (
        part.ewm(alpha=1 / horizon, adjust=False, min_periods=horizon).mean()
        for part in (change.clip(lower=0), change.abs())
    )
    return (100 * gain / move).mask(move == 0, 50.0)
