"""How long a bar is and how many make a year, from the dates themselves."""

import numpy as np
import pandas as pd

DAY = np.timedelta64(1, "D")
YEAR_DAYS = 365.25
TRADING_DAYS = {5: 252, 6: 312, 7: 365}  # A year's, by the number in a week.
# The shortest and longest usual gap in days, the name, and the bars in a year.
SLOW = (
    (5, 9, "weekly", 52),
    (26, 35, "monthly", 12),
    (85, 97, "quarterly", 4),
    (355, 375, "yearly", 1),
)


def find_frequency(dates: pd.DatetimeIndex) -> tuple[str, float, list[str]]:
    """Of two or more ascending dates: their spacing in words, the bars in a year, and doubts."""
    stamps = dates.to_numpy()
    gap = float(np.quantile(np.diff(stamps) / DAY, 0.5, method="lower"))
    span = float((stamps[-1] - stamps[0]) / DAY)
    observed = (len(stamps) - 1) / span * YEAR_DAYS
    words, bars_per_year = _calendar(stamps, gap) or ("irregular", float(f"{observed:.4g}"))
    if gap < 0.9 and span < 2:
        doubt = "Under two days of bars cannot show the market's hours"
    elif span > 60 and not 0.8 < observed / bars_per_year < 1.25:
        doubt = f"The dates have gaps, and average {observed:,.0f} bars a year"
    else:
        return words, bars_per_year, []
    advice = f"figures are annualised by {bars_per_year:,.0f}. Set data.bars_per_year to change it."
    return words, bars_per_year, [f"{doubt}; {advice}"]


def change_of_spacing(gaps: np.ndarray, block: int = 20) -> tuple[int, str, str] | None:
    """The bar at which one regular spacing has given way to another, and the two in words."""
    blocks = gaps[: len(gaps) // block * block].reshape(-1, block)
    usual = np.sort(blocks)[:, block // 2]
    # Sparse trades are not regular, and so are not taken for longer bars.
    regular = np.flatnonzero((abs(blocks / usual[:, None] - 1) < 0.15).mean(axis=1) >= 0.7)
    for at in regular[abs(np.log(usual[regular] / usual[regular[:1]])) > np.log(2.5)]:
        return at * block, _duration(usual[regular[0]]), _duration(usual[at])
    return None


def _calendar(stamps: np.ndarray, gap: float) -> tuple[str, float] | None:
    if gap > 1.1 and not (gap <= 4 and len(stamps) < 4):  # A few bars may straddle a weekend.
        return next(((name, count) for low, high, name, count in SLOW if low <= gap <= high), None)
    all_days = stamps.astype("datetime64[D]")
    firsts = np.flatnonzero(np.r_[True, all_days[1:] != all_days[:-1]])
    week = _days_a_week(all_days[firsts])
    if gap >= 0.9:
        return "daily" if week == 5 else f"daily, {week} days a week", TRADING_DAYS[week]
    counts = np.diff(firsts, append=len(stamps))
    # An export may start and end in mid-session.
    per_day = counts[1:-1].mean() if len(counts) > 2 else counts.max()
    words = f"{_duration(gap)} bars, {per_day:,.0f} a day, {week} days a week"
    return words, round(per_day * TRADING_DAYS[week])


def _days_a_week(days: np.ndarray) -> int:
    if days[-1] - days[0] < 6 * DAY:  # Less than a week: all we can see is whether weekends trade.
        return 5 if np.is_busday(days).all() else 7
    counts = np.bincount(days.astype(np.int64) % 7, minlength=7)
    # A rare special session does not make Saturday a trading day.
    return max(5, int((counts > counts.max() / 3).sum()))


def _duration(days: float) -> str:
    seconds = round(days * 86_400, 6)
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds % length == 0:
            return f"{seconds / length:g}-{unit}"
    return f"{seconds:g}-second"
