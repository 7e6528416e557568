"""From quotes as they were read to an asset that is safe to trade. No gap is ever filled."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rllib_pgsl.data import vocabulary
from rllib_pgsl.data.asset import Asset, iso
from rllib_pgsl.data.frequency import find_frequency
from rllib_pgsl.data.splits import find_jumps
from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import DataSettings, last_instant

MAX_JUMP_WARNINGS = 5


@dataclass(frozen=True)
class Quotes:
    """One asset's rows inside the period, in the source's order and indexed by its row numbers."""

    name: str
    where: str
    dates: pd.Series
    numbers: pd.DataFrame
    row_word: str = "row"
    price_column: str = "price"
    dropped: Mapping[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    may_hold_splits: bool = True

    def at(self, row: int) -> str:
        return f"{self.where}, {self.row_word} {row}"


def in_period(dates: pd.Series, settings: DataSettings) -> np.ndarray:
    inside = np.ones(len(dates), dtype=bool)
    if settings.start:
        inside &= dates.to_numpy() >= np.datetime64(settings.start)
    if settings.end:
        inside &= dates.to_numpy() <= np.datetime64(last_instant(settings.end))
    return inside


def clean(quotes: Quotes, settings: DataSettings, inspect: bool) -> Asset | None:
    """The asset, or None if it has fewer than the two prices that a return needs."""
    priced = quotes.numbers["price"].notna()
    dates = quotes.dates[priced].sort_values(kind="stable")
    repeated = _repeats(quotes, dates)
    rows = dates.index[~repeated]
    if len(rows) < 2:
        return None
    bars = quotes.numbers.loc[rows].set_axis(_whole_days_if_daily(dates[~repeated]))
    _check_prices(quotes, bars, rows)
    jumps = _check_jumps(quotes, bars, rows, settings, inspect) if quotes.may_hold_splits else []
    frequency = find_frequency(bars.index)
    doubts = () if settings.bars_per_year else frequency.doubts
    dropped = {**quotes.dropped, "no price": (~priced).sum(), "repeated row": repeated.sum()}
    return Asset(
        name=quotes.name,
        bars=bars.replace([np.inf, -np.inf], np.nan) if bars.shape[1] > 1 else bars,
        bars_per_year=float(settings.bars_per_year or frequency.bars_per_year),
        price_column=quotes.price_column,
        frequency=frequency.words,
        dropped={reason: int(count) for reason, count in dropped.items() if count},
        warnings=(*quotes.warnings, *jumps, *doubts),
    )


def _repeats(quotes: Quotes, dates: pd.Series) -> np.ndarray:
    """Marks the rows that only repeat the one before. Two that disagree are an error."""
    repeated = (dates == dates.shift()).to_numpy()
    later = np.flatnonzero(repeated)
    first, second = (quotes.numbers.loc[dates.index[at]].to_numpy() for at in (later - 1, later))
    conflicts = np.argwhere((first != second) & ~(np.isnan(first) & np.isnan(second)))
    if len(conflicts):
        pair, column = conflicts[0]
        at = later[pair]
        raise InputError(
            f"{quotes.at(dates.index[at])}: duplicate date {_when(pd.DatetimeIndex(dates), at)}, "
            f"with {quotes.numbers.columns[column]} {second[pair, column]:.10g} here and "
            f"{first[pair, column]:.10g} on {quotes.row_word} {dates.index[at - 1]}. "
            "Remove one or, if they are different assets, set data.ticker_column."
        )
    return repeated


def _whole_days_if_daily(dates: pd.Series) -> pd.DatetimeIndex:
    """Daily bars are often stamped with the session's open, which is not when they closed."""
    exact = pd.DatetimeIndex(dates, name="date")
    days = exact.normalize()
    return days if (days[1:] > days[:-1]).all() else exact


def _when(dates: pd.DatetimeIndex, at: int) -> str:
    return iso(dates[[at]])[0]


def _check_prices(quotes: Quotes, bars: pd.DataFrame, rows: pd.Index) -> None:
    prices = bars["price"].to_numpy()
    bad = np.flatnonzero((prices <= 0) | np.isinf(prices))
    if len(bad):
        raise InputError(
            f"{quotes.at(rows[bad[0]])}: the price of {quotes.name} on {_when(bars.index, bad[0])} "
            f"is {prices[bad[0]]:.10g}, and returns need positive, finite prices. "
            "Fix the row, or leave it out with data.start or data.end."
        )


def _check_jumps(
    quotes: Quotes, bars: pd.DataFrame, rows: pd.Index, settings: DataSettings, inspect: bool
) -> list[str]:
    """Stops at a likely split, unless only inspecting. Returns warnings about the rest."""
    prices = bars["price"].to_numpy()
    adjusted = any(word.startswith("adj") for word in vocabulary.words(quotes.price_column))
    splits: list[str] = []
    others: list[str] = []
    for jump in find_jumps(prices, adjusted):
        if not jump.split and len(others) >= MAX_JUMP_WARNINGS:
            continue
        when = _when(bars.index, jump.at)
        if when.startswith(settings.real_jumps) or f"{when}T00:00:00" in settings.real_jumps:
            continue
        move = (
            f"{quotes.at(rows[jump.at])}: {quotes.name} goes from {prices[jump.at - 1]:.6g} "
            f"to {prices[jump.at]:.6g} on {when}"
        )
        if not jump.split:
            others.append(f"{move}. It is taken as a real move: check that it is one.")
            continue
        splits.append(
            f"{move}, which looks like an unadjusted {jump.split}. Use adjusted prices, leave it "
            f"out with data.start or data.end or, if it is real, add {when} to data.real_jumps."
        )
        if not inspect:
            raise InputError(splits[0])
        if len(splits) >= MAX_JUMP_WARNINGS:
            break
    return splits + others
