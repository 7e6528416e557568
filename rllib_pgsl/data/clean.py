"""From quotes to an asset that is safe to trade. No gap is ever filled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.data.frequency import DAY, change_of_spacing, find_frequency
from rllib_pgsl.data.quotes import Quotes
from rllib_pgsl.settings.data import DataSettings

STALE_BARS = 10
GAP_DAYS = 14
LEAVE_OUT = "leave it out with data.start, data.end or data.assets."


def in_whole_days(quotes: Quotes) -> Quotes:
    """Daily bars are often stamped with the session's open, which is not when they closed."""
    stamps = quotes.dates.to_numpy()
    days = stamps.astype("datetime64[D]").astype(stamps.dtype)
    if (days == stamps).all() or (days[1:] == days[:-1]).any():
        return quotes
    return replace(quotes, dates=pd.Series(days, quotes.dates.index))


def check_prices(quotes: Quotes, settings: DataSettings) -> None:
    """Stops at numbers that cannot be traded as prices, and at dates that fit no calendar."""
    name, prices, dates = quotes.name, quotes.prices, quotes.dates.to_numpy()
    for bar in np.flatnonzero((prices <= 0) | np.isinf(prices)).tolist():
        cause = f"the price of {name} on {quotes.when(bar)} is {prices[bar]:.10g}"
        raise quotes.error(bar, f"{cause}, and returns need positive prices. Fix it or {LEAVE_OUT}")
    gaps = np.diff(dates) / DAY
    far = np.r_[True, gaps > max(300, 10 * np.median(gaps)), True]
    for bar in np.flatnonzero(far[:-1] & far[1:]).tolist():
        raise quotes.error(bar, f"{quotes.when(bar)} is far from all other dates. Fix the row.")
    if not settings.bars_per_year and (change := change_of_spacing(gaps)):
        bar, before, after = change
        cause = f"{name} changes from {before} to {after} bars at about {quotes.when(bar)}"
        advice = "Resample it, or keep one part with data.start or data.end."
        raise quotes.error(bar, f"{cause}, so no one figure annualises it. {advice}")
    if len(prices) > 4 and np.ptp(prices) == 0:
        raise quotes.error(0, f"{name} never moves from {prices[0]:g}. Fix it or {LEAVE_OUT}")
    if _are_gross_returns(prices):
        advice = "Give their cumulative product, which is a price."
        raise quotes.error(0, f"{name} holds returns, as 1 + r, and not prices. {advice}")
    if (start := _interpolated_from(prices)) is not None:
        cause = f"{name} runs in straight lines, and interpolated prices cannot be traded"
        raise quotes.error(start, f"{cause}. Keep only the rows that were observed.")


def _are_gross_returns(prices: np.ndarray) -> bool:
    """Scattered about 1 or 100, with no memory of the bar before. A peg is scattered far less."""
    offsets = prices[:5000] / (1 if prices[0] < 10 else 100) - 1
    if len(offsets) < 40 or len(set(offsets)) < 9 or not 0.001 < np.median(abs(offsets)) < 0.1:
        return False
    return pd.Series(offsets).rank().autocorr() < 0.3  # By rank, which a bad tick cannot sway.


def _interpolated_from(prices: np.ndarray, block: int = 120) -> int | None:
    """Where moves seldom turn and often repeat, both up and down. Interest accrues only upward."""
    bars = np.flatnonzero(np.diff(prices))
    moves = np.diff(prices)[bars]
    starts = np.arange(0, len(moves) - block // 4, block)
    if not len(starts):
        return None
    sizes = abs(moves[1:])  # Moves of one tick repeat by chance.
    straight = (abs(np.diff(moves)) < 0.02 * sizes) & (sizes > 1.5 * sizes.min())
    rising = moves[1:] > 0
    turns, up, down = (
        np.add.reduceat(marks, starts, dtype=int) / np.diff(starts, append=len(marks))
        for marks in (rising != (moves[:-1] > 0), straight & rising, straight & ~rising)
    )
    return next(iter(bars[starts[(turns < 0.2) & (np.minimum(up, down) > 0.08)]]), None)


def to_asset(quotes: Quotes, settings: DataSettings) -> Asset:
    """Drops the repeats of a stale price, as bars on which the market was shut."""
    dates = quotes.dates.to_numpy()
    gaps = np.diff(dates) / DAY
    holes = np.flatnonzero(gaps > max(GAP_DAYS, 5 * np.median(gaps)))
    firsts = np.flatnonzero(np.diff(quotes.prices, prepend=np.nan))
    repeats = np.diff(firsts, append=len(dates)) - 1
    # A coarse tick repeats often, so the stretch must be thrice the longest that chance gives.
    by_chance = np.log(len(dates)) / -np.log(((repeats > 0).sum() + 1) / (len(repeats) + 2))
    long = (repeats >= max(STALE_BARS, 3 * by_chance)) & (repeats < len(dates) - 1)
    long &= dates[firsts + repeats] - dates[firsts] >= DAY
    warnings = (
        *quotes.table.warnings,
        *_spans(quotes, holes, holes + 1, "has a gap", "One return spans each gap."),
        *_spans(quotes, firsts[long], (firsts + repeats)[long], "is stale", "No order fills then."),
    )
    stale = np.repeat(long, repeats + 1)
    stale[firsts] = False
    quotes = quotes.without(stale, "stale price")
    bars = quotes.numbers.set_axis(pd.DatetimeIndex(quotes.dates, name="date"))
    frequency, bars_per_year, doubts = find_frequency(bars.index)
    return Asset(
        name=quotes.name,
        bars=bars.replace([np.inf, -np.inf], np.nan) if bars.shape[1] > 1 else bars,
        bars_per_year=float(settings.bars_per_year or bars_per_year),
        price_column=quotes.table.label(quotes.column),
        unused_columns=quotes.unused_columns,
        frequency=frequency,
        dropped={reason: count for reason, count in quotes.dropped.items() if count},
        warnings=warnings if settings.bars_per_year else (*warnings, *doubts),
        instants=None if quotes.utc is None else pd.Series(quotes.instants, bars.index),
    )


def _spans(quotes: Quotes, starts: np.ndarray, ends: np.ndarray, what: str, so: str) -> list[str]:
    """A warning that names the first few stretches, if there are any."""
    spans = [f"from {quotes.when(a)} to {quotes.when(b)}" for a, b in np.c_[starts, ends][:5]]
    more = f", and {len(starts) - 5} more times" if len(starts) > 5 else ""
    return [f"{quotes.name} {what} {', '.join(spans)}{more}. {so}"] if spans else []
