"""Positions from a user's function of past prices, which is checked for look-ahead."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import Asset, iso_date
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.cross_section import CrossSection
from rllib_pgsl.market.look_ahead import Columns, refuse_look_ahead
from rllib_pgsl.plugins import Code
from rllib_pgsl.scoring.layout import AssetNames
from rllib_pgsl.scoring.matching import Given


def call_strategy(function: Code, name: str, assets: Sequence[Asset], per_asset: bool) -> Given:
    """What the function decides: from all assets' prices, or `per_asset` from each one's bars."""
    if per_asset:
        made = {each.name: _checked(function, name, each.bars, [each.name])[0] for each in assets}
    else:
        section = CrossSection.of(assets)
        prices = {"price": np.concatenate([asset.bars["price"] for asset in assets])}
        grid = _checked(function, name, section.frames(prices)["price"], [*section.names])
        values = section.gather(grid.T)
        made = {each.name: values[own] for each, own in zip(assets, section.spans, strict=True)}
    given = {asset: values for asset, values in made.items() if not np.isnan(values).all()}
    if not given:
        raise InputError(f"{name} gives no position on any date. Check it, or give more data.")
    return given


def _checked(function: Code, name: str, seen: pd.DataFrame, assets: list[str]) -> np.ndarray:
    """[assets, dates] Positions that stay as they are when later rows of `seen` are removed."""
    positions, dates = _call(function, name, seen, assets), seen.index.to_numpy()

    def recompute(kept: np.ndarray) -> Columns:
        return {name: _call(function, name, seen[kept[: len(dates)]], assets).ravel()}

    inputs = {"seen": np.tile(seen.to_numpy().sum(1), len(assets))}
    try:
        refuse_look_ahead(
            {name: positions.ravel()},
            recompute,
            inputs,
            np.tile(dates, len(assets)),
            lambda cell: assets[cell // len(dates)],
        )
    except InputError as error:
        raise InputError(str(error).replace(": feature '", ": the function '", 1)) from error
    return positions


def _call(function: Code, name: str, seen: pd.DataFrame, assets: list[str]) -> np.ndarray:
    """[assets, dates] NaN where the function gives no position."""
    try:
        made = function(seen.copy())
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        given = "one asset's bars, to which data.extra_columns and data.join add columns"
        if list(seen) == assets:
            given = "a column of prices for each asset. For one asset's bars, set per_asset=true"
        raise InputError(
            f"{name} failed on the prices up to {iso_date(seen.index.to_numpy()[-1])}: {cause}."
            + f" It is given {given}." * isinstance(error, KeyError)
        ) from error
    if isinstance(made, np.ndarray) and made.ndim in (1, 2) and len(made) == len(seen):
        made = pd.DataFrame(made, seen.index)
        made = made.set_axis(assets, axis=1) if made.shape[1] == len(assets) else made[0]
    if not isinstance(made, pd.DataFrame | pd.Series) or not made.index.isin(seen.index).all():
        raise InputError(f"{name} must return a DataFrame or Series on the dates that it is given.")
    frame = pd.DataFrame(made)
    if frame.shape[1] == len(assets) == 1:
        frame = frame.set_axis(assets, axis=1)
    elif isinstance(made, pd.Series) or len(assets) == 1:
        raise InputError(f"{name} must return exactly one column of positions for each asset.")
    if strangers := [str(label) for label in frame.columns.difference(assets, sort=False)]:
        raise AssetNames(assets).unknown(name, strangers)
    try:
        values = frame.reindex(index=seen.index, columns=assets).astype(float).to_numpy().T
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must return one number a date and asset: {error}") from error
    for asset, row in np.argwhere(np.isinf(values))[:1]:
        date = iso_date(seen.index.to_numpy()[row])
        raise InputError(f"{name} gives {assets[asset]} an infinite position on {date}.")
    return values
