"""What an agent sees at the close of each bar, and the check that it sees nothing later."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from rllib_pgsl import plugins
from rllib_pgsl.data.asset import Asset, iso
from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.features import FeatureSettings

# A value is stale once it is older than all three of these.
_SPACINGS, _BARS, _TIME = 5, 10, pd.Timedelta(days=7)


def feature_tables(
    assets: Sequence[Asset], settings: FeatureSettings, check: bool
) -> Iterator[pd.DataFrame]:
    """Each asset's features, all with the same columns. `check` tests them for look-ahead."""
    names, valued = None, set[str]()
    for asset in assets:
        table = compute_features(asset.bars, settings, asset.name)
        # Our own features are the same code on every asset; a user's may branch on the data.
        if check and (names is None or settings.function):
            refuse_look_ahead(asset, settings, table)
        if names not in (None, list(table)):
            raise InputError(f"{settings.function} gives {asset.name} other columns than the rest.")
        names = list(table)
        valued |= set(table.columns[table.notna().any()])
        yield table
    for name in filter(_is_users, names or ()):  # Ours are empty only for lack of bars.
        if check and name not in valued:
            raise InputError(
                f"Feature '{name}' has no value on any date. Check it, or give more data."
            )


def compute_features(
    bars: pd.DataFrame, settings: FeatureSettings, asset: str = "features"
) -> pd.DataFrame:
    """A row for each bar. NaN while a feature warms up; a later gap repeats the last value.

    A gap far longer than its column's spacing is refused, in the name of `asset`.
    """
    features = _unfilled(bars, settings)
    for name in filter(_is_users, features):
        _refuse_stale(features[name], asset)
    return _filled(features)


def _unfilled(bars: pd.DataFrame, settings: FeatureSettings) -> pd.DataFrame:
    price = bars["price"]
    returns = price.pct_change()
    narrow = returns.astype(np.float32)
    columns = {f"return_{back}": narrow.shift(back) for back in range(settings.returns)[::-1]}
    columns |= {f"momentum_{n}": np.log(price).diff(n) for n in settings.momentum}
    columns |= {f"volatility_{n}": returns.rolling(n).std() for n in settings.volatility}
    columns |= {f"rsi_{n}": _rsi(price, n) for n in settings.rsi}
    if settings.macd:
        macd = _average(price, 12) - _average(price, 26)
        columns |= {"macd": macd / price, "macd_gap": (macd - _average(macd, 9)) / price}
    columns |= {f"column:{name}": _finite(bars[name]) for name in settings.columns}
    if settings.function:
        own = _call(settings.function, bars)
        columns |= {f"function:{name}": _finite(own[name]) for name in own}
    return pd.DataFrame({name: column.astype(np.float32) for name, column in columns.items()})


def refuse_look_ahead(asset: Asset, settings: FeatureSettings, features: pd.DataFrame) -> None:
    """Recompute on cut-off data: a feature that uses only the past cannot change."""
    whole = features.to_numpy()
    ready = np.isfinite(whole).all(axis=1)
    for cut in _cuts(asset.bars, first=int(ready.argmax())):
        again = _filled(_unfilled(asset.bars.iloc[: cut + 1], settings))
        early = again.reindex(columns=features.columns).to_numpy()
        changed = ~np.isclose(early, whole[: cut + 1], rtol=1e-5, atol=1e-12, equal_nan=True)
        if changed.any():
            row, column = np.argwhere(changed)[-1]
            raise InputError(
                f"{asset.name}: feature '{features.columns[column]}' looks ahead. Its value on "
                f"{features.index[row]} changes when the data after {features.index[cut]} is "
                "removed. Compute it from earlier rows only."
            )


def _cuts(bars: pd.DataFrame, first: int) -> list[int]:
    """Geometric, so that the check costs a few passes; a week in a row; and at missing values."""
    last = len(bars) - 2
    spread = np.geomspace(max(first, 1), max(last, 1), 8).astype(int)
    week = min(first + 300, (first + last) // 2) + np.arange(5)
    gaps = np.flatnonzero(bars.isna().any(axis=1))
    return sorted({int(cut) for cut in (*spread, *week, *gaps[gaps >= first][:3]) if cut <= last})


def _call(function: str, bars: pd.DataFrame) -> pd.DataFrame:
    compute = plugins.resolve(function)
    try:
        made = compute(bars.copy())
    except Exception as error:
        hint = f". It is given {', '.join(bars)}; data.extra_columns adds more." * isinstance(
            error, KeyError
        )
        raise InputError(f"{function} failed: {type(error).__name__}: {error}{hint}") from error
    if isinstance(made, pd.Series):
        made = made.to_frame(function.rpartition(":")[2])
    if not isinstance(made, pd.DataFrame) or not made.index.isin(bars.index).all():
        raise InputError(f"{function} must return a Series or DataFrame on the index it is given.")
    try:
        return made.reindex(bars.index).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{function} must return one number a date and column: {error}") from error


def _finite(values: pd.Series) -> pd.Series:
    return values.where(np.isfinite(values))


def _is_users(name: str) -> bool:
    return ":" in name


def _filled(features: pd.DataFrame) -> pd.DataFrame:
    for name in filter(_is_users, features):
        features[name] = features[name].ffill()
    return features


def _refuse_stale(values: pd.Series, asset: str) -> None:
    known, dates = np.flatnonzero(values.notna()), values.index
    if len(known) in (0, len(values)):
        return
    # The spacing is the gap that a typical bar lies in. The longest may be the fault itself.
    gaps = np.sort(np.diff(known))[: max(len(known) - 2, 1)]
    spacing = gaps[gaps.cumsum().searchsorted(gaps.sum() / 2)] if len(gaps) else 1
    last_used = np.append(known[1:], len(values)) - 1
    stale = last_used - known > max(_SPACINGS * spacing, _BARS)
    stale &= dates[last_used] - dates[known] > _TIME
    if stale.any():
        first, last = known[stale][0], last_used[stale][0]
        since, until = iso(pd.DatetimeIndex(dates[[first, last]]))
        raise InputError(
            f"{asset}: '{values.name}' has no value after {since} until {until}, {last - first:,} "
            f"bars where its usual spacing is {spacing:,}. Fill the gap, leave it out with "
            "data.start or data.end, or drop the feature."
        )


def _average(values: pd.Series, span: int) -> pd.Series:
    return values.ewm(span=span, adjust=False, min_periods=span).mean()


def _rsi(price: pd.Series, horizon: int) -> pd.Series:
    change = price.diff()
    gain, move = (
        part.ewm(alpha=1 / horizon, adjust=False, min_periods=horizon).mean()
        for part in (change.clip(lower=0), change.abs())
    )
    return (100 * gain / move).mask(move == 0, 50.0)
