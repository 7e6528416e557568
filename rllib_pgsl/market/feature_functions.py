"""Calls a user's feature function, and checks the shape of what it returns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.cross_section import CrossSection
from rllib_pgsl.market.look_ahead import Columns


def call_function(function: str, bars: pd.DataFrame) -> Columns:
    """What `features.function` makes of one asset's bars."""
    made = _call(function, bars.copy())
    if isinstance(made, pd.Series):
        made = made.to_frame(function.rpartition(":")[2])
    if not isinstance(made, pd.DataFrame) or not made.index.isin(bars.index).all():
        raise InputError(f"{function} must return a Series or DataFrame on the index it is given.")
    if made.columns.has_duplicates:
        raise InputError(f"{function} returns two columns of one name. Rename one.")
    return dict(zip(map(str, made), _numbers(function, made, bars.index).T, strict=True))


def call_panel_function(function: str, section: CrossSection, inputs: Columns) -> Columns:
    """What `features.panel_function` makes of all assets' bars, as [bars] each."""
    made = _call(function, section.frames(inputs))
    named = made if isinstance(made, Mapping) else {plugins.short_name(function): made}
    dates, assets = pd.DatetimeIndex(section.dates), list(section.names)
    if not named:
        raise InputError(f"{function} returns an empty dict. Return at least one feature.")
    columns = {}
    for name, each in named.items():
        if not isinstance(each, pd.DataFrame | pd.Series) or not each.index.isin(dates).all():
            raise InputError(
                f"{function} must return a DataFrame or Series on the dates that it is given, "
                "or a dict of them."
            )
        if isinstance(each, pd.DataFrame) and sorted(map(str, each)) != sorted(assets):
            raise InputError(
                f"{function}: '{name}' needs exactly one column for each asset. "
                "Return a Series for what all assets share, or a dict for several features."
            )
        frame = each.to_frame() if isinstance(each, pd.Series) else each[assets]
        grid = np.broadcast_to(_numbers(function, frame, dates), (len(dates), len(assets)))
        columns[str(name)] = section.gather(grid)
    return columns


def made_from(
    joined: Sequence[str], compute: Callable[[Columns], Columns], inputs: Columns
) -> set[str]:
    """The outputs of `compute` that change when the `joined` columns go missing.

    Gaps are first given made-up values, so that the answer is the same for any asset.
    """
    if not joined:
        return set()
    made_up = np.random.default_rng(0).uniform(1, 2, len(inputs["price"]))
    full = {name: np.where(np.isnan(inputs[name]), made_up, inputs[name]) for name in joined}
    present = compute({**inputs, **full})
    try:
        absent = compute({**inputs, **dict.fromkeys(joined, made_up * np.nan)})
    except InputError:  # It cannot do without them.
        return set(present)
    return {
        name
        for name, values in present.items()
        if not np.array_equal(values, absent.get(name, ()), equal_nan=True)
    }


def _call(function: str, data: pd.DataFrame | dict[str, pd.DataFrame]) -> Any:
    compute, given = plugins.resolve(function), ", ".join(data)
    try:
        return compute(data)
    except Exception as error:
        hint = f". It is given {given}; data.extra_columns and data.join add more."
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(
            f"{function} failed: {cause}{hint * isinstance(error, KeyError)}"
        ) from error


def _numbers(function: str, made: pd.DataFrame, dates: pd.Index) -> np.ndarray:
    try:
        values = made.reindex(dates).astype(float).to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"{function} must return one number a date and column: {error}") from error
    return np.where(np.isfinite(values), values, np.nan)
