"""The check that a feature uses only the past: it cannot change when later data is removed."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from rllib_pgsl.errors import InputError

Columns = Mapping[str, np.ndarray]


def refuse_look_ahead(
    features: Columns,
    recompute: Callable[[np.ndarray], Columns],
    inputs: Columns,
    date: np.ndarray,
    asset_of: Callable[[int], str],
) -> None:
    """Recompute the features on data that is cut off at a sample of dates.

    Args:
        features, inputs, date: [bars] each.
        recompute: From a mask of the bars to keep, the features on those.
        asset_of: From a bar's number, its asset's name.
    """
    for cut in _cuts(features, inputs, date):
        kept = date <= cut
        again = recompute(kept)
        for name, whole in features.items():
            early, whole = again.get(name, np.nan), whole[kept]
            changed = ~np.isclose(early, whole, rtol=1e-5, atol=1e-12, equal_nan=True)
            if changed.any():
                bar = np.flatnonzero(kept)[changed][-1]
                raise InputError(
                    f"{asset_of(bar)}: feature '{name}' looks ahead. Its value on "
                    f"{pd.Timestamp(date[bar])} changes when the data after {pd.Timestamp(cut)} is "
                    "removed. Compute it from earlier rows only."
                )


def _cuts(features: Columns, inputs: Columns, date: np.ndarray) -> np.ndarray:
    """Geometric, so that the check costs a few passes; a week in a row; and in gaps of the data."""
    dates = np.sort(pd.unique(date))
    valued = [date[own].min() for own in map(np.isfinite, features.values()) if own.any()]
    first, last = int(dates.searchsorted(max(valued, default=dates[0]))), len(dates) - 2
    spread = np.geomspace(max(first, 1), max(last, 1), 8).astype(int)
    week = min(first + 300, (first + last) // 2) + np.arange(5)
    # The last missing value of a gap is where filling from later values shows.
    ends = [date[:-1][np.isnan(each[:-1]) & ~np.isnan(each[1:])] for each in inputs.values()]
    gaps = dates.searchsorted(np.unique(np.concatenate(ends)))
    cuts = np.unique([*spread, *week, *gaps[gaps >= first][:3]])
    return dates[cuts[(cuts >= 0) & (cuts <= last)]]
