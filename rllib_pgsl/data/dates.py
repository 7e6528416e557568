"""Dates and times in their many spellings, read as the local clock showed them.

A stamp is cut into day, clock and zone, and only the distinct values of each are parsed: a
million minute bars have a few thousand of them.
"""

import re
from collections.abc import Callable
from datetime import date

import numpy as np
import pandas as pd
import pyarrow

from rllib_pgsl.data.table import CellError, as_text
from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import DataSettings

DAY_FIRST = ("%d %m %Y", "%d %m %y")
MONTH_FIRST = ("%m %d %Y", "%m %d %y")
SHORT_YEAR_FIRST = ("%y %m %d", "%y %b %d")
UNMISTAKABLE = (
    *("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"),
    *("%d%b%Y", "%Y %m", "%m %Y", "%b %Y", "%Y %b"),
)
UNIT = "datetime64[us]"

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_AM = r"[- ]?[AaPp]\.?[Mm]\.?"
CLOCK = rf"\d{{1,2}}[-:.h]\d\d(?:[-:.]\d\d(?:[.,]\d+)?)?(?:{_AM})?|\d\d?{_AM}|\d{{6}}"
_ZONE = r"Z|[A-Z]{3,4}|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?"
_STAMP = rf"^(?P<day>.{{6,}}?)(?:(?:T|,? +|_)(?P<clock>{CLOCK}) ?(?P<zone>{_ZONE})?)?$"
_LOOKS_LIKE_DATE = re.compile(
    rf"(?:{_WEEKDAY}\W+)?(?:\d{{1,4}}[-/.年] ?\d\d?[-/.月] ?\d{{1,4}}(?:[\sT_,日.].*)?"
    rf"|(?:\d+(?:st|nd|rd|th)?\W*)?{_MONTH}\W*\d.*"
    r"|\d{4}[-/]\d\d|\d\d?/\d{4}|(?:19|20)\d{6}(?:[ T].*)?|-?\d{9,19}(?:\.\d+)?)",
    re.IGNORECASE,
)


def looks_like_date(cell: str, spelling: str | None = None) -> bool:
    if spelling and pd.notna(_formatted(pd.Series([cell]), spelling)[0]):
        return True
    return _LOOKS_LIKE_DATE.fullmatch(cell) is not None


def parse_dates(
    cells: pd.Series, clocks: pd.Series | None, settings: DataSettings
) -> tuple[pd.Series, pd.Series | None]:
    """Times with no zone, NaT where a cell is not one, and the same in UTC if the cells tell it.

    `clocks` is a column of times of day.
    """
    dates, utc = _dates(cells, settings)
    dates = dates.astype(UNIT)
    dates = dates.where(dates.to_numpy() > np.datetime64("1200"))  # 0020 is a slip for 2020.
    if clocks is None or (dates.dt.normalize() < dates).any():
        return dates, None if utc is None else utc.astype(UNIT)
    # 093000 loses its first zero when it is stored as a number.
    text = as_text(clocks).str.replace(r"^(\d{5})$", r"0\1", regex=True)
    return (dates + _by_distinct(text, _clocks)).astype(UNIT), None


def _dates(cells: pd.Series, settings: DataSettings) -> tuple[pd.Series, pd.Series | None]:
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.end_time.dt.floor("s"), None
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        utc = cells.dt.tz_convert(None)
        return _local_unless_repeated(cells.dt.tz_localize(None), utc), utc
    if pd.api.types.is_datetime64_dtype(cells):
        return cells, None
    text = as_text(cells)
    if settings.date_format:
        return _formatted(text, settings.date_format), None
    sample = text[text != ""].head(100)
    if sample.str.fullmatch(r"-?\d+(?:\.\d+)?(?:[eE]\+?\d+)?").mean() > 0.5:
        return _counted(pd.to_numeric(text, errors="coerce")), None
    parts = text.astype(pd.ArrowDtype(pyarrow.string())).str.extract(_STAMP)
    day, clock, zone = (as_text(parts[part]) for part in ("day", "clock", "zone"))
    local = _by_distinct(day, lambda days: _days(days, settings.day_first))
    local += _by_distinct(clock, _clocks)
    utc = local - _by_distinct(zone, _offsets)
    # A name such as CST stands for several offsets.
    exact = all(re.fullmatch(r"Z|UTC|GMT|.*\d", each) for each in zone[local.notna()].unique())
    return _local_unless_repeated(local, utc), utc if exact else None


def _by_distinct(text: pd.Series, parse: Callable[[pd.Series], pd.Series]) -> pd.Series:
    codes, _ = text.factorize()
    first_of_each = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return parse(text.iloc[first_of_each]).iloc[codes].set_axis(text.index)


def _local_unless_repeated(local: pd.Series, utc: pd.Series) -> pd.Series:
    """A market that trades all night sees an hour twice when clocks go back. It gets UTC."""
    several_offsets = (local - utc).nunique() > 1
    has_clocks = (local.dt.normalize() < local).any()
    repeated = several_offsets and has_clocks and local.nunique() < utc.nunique()
    return utc if repeated else local


def _formatted(text: pd.Series, spelling: str) -> pd.Series:
    if spelling.endswith("%z"):  # pandas refuses a mix of summer and winter offsets.
        spelling, text = spelling[:-2].strip(), text.str.replace(f" ?(?:{_ZONE})$", "", regex=True)
    try:
        return pd.to_datetime(text, format=spelling, errors="coerce", utc=True).dt.tz_convert(None)
    except (ValueError, re.error) as error:
        raise InputError(f"data.date_format: {error}. Use codes such as %d.%m.%Y.") from None


def _counted(numbers: pd.Series) -> pd.Series:
    """Dates written as numbers. Their size tells 20240131 from Unix time and Excel's days."""
    size = numbers.abs().median()
    for spelling in ("%Y", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"):
        scale = 10 ** (len(spelling) - 2)
        if 1800 * scale <= size < 2100 * scale and (numbers.dropna() % 1 == 0).all():
            digits = as_text(numbers.where(numbers.abs() < 1e15).astype("Int64"))
            whole = digits.where(digits.str.len() == len(str(int(size))))
            return pd.to_datetime(whole, format=spelling, errors="coerce")
    if 20_000 <= size < 70_000:
        days = numbers.where(numbers.between(1, 100_000))
        return pd.to_datetime(days, unit="D", origin="1899-12-30").dt.round("s")
    for unit, per_second in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if 1e8 <= size / per_second < 5e9:
            return pd.to_datetime(numbers.where(numbers.abs() / per_second < 9e9), unit=unit)
    return pd.Series(pd.NaT, index=numbers.index, dtype=UNIT)


def _days(text: pd.Series, day_first: bool | None) -> pd.Series:
    """Reads all days in the one spelling that fits most of them."""
    iso = _spelt(text, "%Y-%m-%d")
    if iso.notna().sum() > len(text) / 2:
        return iso
    fields = text.str.lower().str.replace(_WEEKDAY, "", regex=True)
    for pattern, short in ((_MONTH, r"\1"), (r"(\d)(?:st|nd|rd|th)", r"\1"), ("[^a-z0-9]+", " ")):
        fields = fields.str.replace(pattern, short, regex=True)
    fields = fields.str.strip()
    orders = {None: DAY_FIRST + MONTH_FIRST, True: DAY_FIRST, False: MONTH_FIRST}[day_first]
    spellings = UNMISTAKABLE + orders + (SHORT_YEAR_FIRST if day_first is None else ())
    readings = {spelling: _spelt(fields, spelling) for spelling in spellings}
    best, *rivals = sorted(readings, key=lambda spelling: -readings[spelling].count())
    for rival in rivals:
        _refuse_a_tie(text, readings[best], readings[rival], rival in SHORT_YEAR_FIRST)
    return readings[best]


def _spelt(text: pd.Series, spelling: str) -> pd.Series:
    days = pd.to_datetime(text, format=spelling, errors="coerce").astype(UNIT)
    if "%y" in spelling:  # Prices are from the past, so 62 is 1962.
        return days.mask(days.dt.year > date.today().year + 1, days - pd.DateOffset(years=100))
    return days


def _refuse_a_tie(text: pd.Series, best: pd.Series, rival: pd.Series, year_first: bool) -> None:
    differs = best.notna() & rival.notna() & (best != rival)
    if rival.count() < best.count() or not differs.any():
        return
    # 18/05/12, 21/05/12, ... can nearly always be read year first, as bars decades apart.
    if year_first and rival.max() - rival.min() > 2 * (best.max() - best.min()):
        return
    row = differs.idxmax()
    way_on = "date_format, such as %y/%m/%d" if year_first else "day_first to true or false"
    cause = f"it may be {best[row]:%d %B %Y} or {rival[row]:%d %B %Y}, and no other row shows which"
    raise CellError(row, f"the date '{text[row]}' is ambiguous: {cause}. Set data.{way_on}.")


def _clocks(text: pd.Series) -> pd.Series:
    """The time since midnight. No clock at all means midnight."""
    part = text.mask(text.isin(["", "0"]), "00:00").str.extract(
        r"^(\d\d?)(?:\D?(\d\d))?(?:\D?(\d\d(?:[.,]\d+)?))?[- ]?(?:([AaPp])\.?[Mm]\.?)?$"
    )
    hours, minutes = part[0].astype(float), part[1].astype(float).fillna(0)
    seconds = part[2].str.replace(",", ".").astype(float).fillna(0)
    hours = hours.mask(part[3].notna(), hours % 12 + 12 * part[3].isin(["P", "p"]))
    total = (hours * 3600 + minutes * 60 + seconds).where((hours <= 24) & (minutes < 60))
    return pd.to_timedelta((total * 1e6).round(), unit="us").astype("timedelta64[us]")


def _offsets(text: pd.Series) -> pd.Series:
    part = text.str.extract(r"([-+])(\d\d):?(\d\d)?$")
    minutes = part[1].astype(float).fillna(0) * 60 + part[2].astype(float).fillna(0)
    return pd.to_timedelta(minutes.mask(part[0] == "-", -minutes), unit="m").dt.as_unit("us")
