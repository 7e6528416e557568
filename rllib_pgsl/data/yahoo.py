"""Prices from Yahoo Finance, downloaded once and then kept.

Yahoo revises its adjusted history at every dividend, so a cached download is never refreshed:
an experiment reruns on the very numbers that it first saw.
"""

import hashlib
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import pandas as pd
import platformdirs

from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import DataSettings, last_instant

RATE_LIMIT_WAITS = (2, 8, 20)
TIMEOUT_SECONDS = 10
LONGEST_CLOSURE = pd.Timedelta(days=5)  # A weekend and its holidays.
PERIODS = {"1wk": "W", "1mo": "M", "3mo": "Q"}
"""The intervals that are built from daily bars, because Yahoo's own are badly adjusted."""

_PRICE, _REPAIRED = "Adj Close", "Repaired?"
_TRY_AGAIN = "Try again later, or use a file or sample:nasdaq."
_REFUSALS = {
    400: "Try another data.interval, or use a file.",
    404: "Check its spelling on Yahoo Finance.",
    422: "Try another data.interval, or use a file.",
}
"""The way on, for each HTTP status that means that Yahoo has no such prices."""


class Download(NamedTuple):
    bars: pd.DataFrame
    time: pd.Timestamp
    """When it was made, by the exchange's clock."""


def cache_folder() -> Path:
    return platformdirs.user_cache_path("rllib-pgsl") / "yahoo"


def tickers_in(spec: str) -> list[str]:
    tickers = list(dict.fromkeys(spec.upper().replace(",", " ").split()))
    if not tickers or not all(re.fullmatch(r"[A-Z0-9^][A-Z0-9.=&_-]{0,30}", t) for t in tickers):
        raise InputError(f"yahoo:{spec}: expected tickers, as in yahoo:META or yahoo:AAPL,MSFT.")
    return tickers


def history(ticker: str, settings: DataSettings, fresh: bool) -> tuple[pd.DataFrame, list[str]]:
    """A ticker's bars, and any warnings. A fresh download neither reads nor changes the cache."""
    interval = "1d" if settings.interval in PERIODS else settings.interval
    # A new period gets a new download, or a later data.end would find only the old bars.
    period = hashlib.sha256(f"{settings.start}/{settings.end}".encode()).hexdigest()[:8]
    path = cache_folder() / f"{ticker}-{interval}-{period}.parquet"
    if not fresh and path.exists():
        download = _load(path)
        warnings = _cache_warnings(download, path, settings)
    else:
        download = _download(ticker, interval)
        _check_reach(download.bars, ticker, settings)
        # A reply that stops short of the period may be of use another day.
        is_useful = (_priced_dates(download.bars) >= _start(settings)).sum() > 1
        warnings = _store(download, path) if is_useful and not fresh else []
    warnings += _shortfalls(download, settings) + _repairs(download.bars, settings)
    bars = download.bars.drop(columns=_REPAIRED, errors="ignore")
    if settings.interval in PERIODS:
        bars, unfinished = _resample(bars, PERIODS[settings.interval], download.time)
        if unfinished is not None and unfinished <= _end(settings):
            warnings.append(f"Left out the unfinished last bar, from {unfinished:%Y-%m-%d} on.")
    return bars, warnings


def _start(settings: DataSettings) -> pd.Timestamp:
    return pd.Timestamp(settings.start) if settings.start else pd.Timestamp.min


def _end(settings: DataSettings) -> pd.Timestamp:
    return pd.Timestamp(last_instant(settings.end)) if settings.end else pd.Timestamp.max


def _priced_dates(bars: pd.DataFrame) -> pd.DatetimeIndex:
    return bars.index[bars[_PRICE] > 0].tz_localize(None)


def _on_exchange_clock(seconds: float, bars: pd.DataFrame) -> pd.Timestamp:
    return pd.Timestamp(int(seconds), unit="s", tz=bars.index.tz).tz_localize(None)


def _check_reach(bars: pd.DataFrame, ticker: str, settings: DataSettings) -> None:
    first = _priced_dates(bars)[0]
    if settings.interval not in ("1d", *PERIODS) and first > _end(settings):
        raise InputError(
            f"yahoo:{ticker}: Yahoo's {settings.interval} prices begin on {first:%Y-%m-%d}, after "
            "data.end. Choose a later period or a longer data.interval, or use a file."
        )


def _shortfalls(download: Download, settings: DataSettings) -> list[str]:
    """Warnings for each end of the period that the prices do not reach."""
    dates, warnings = _priced_dates(download.bars), []
    first, last = dates.min(), dates.max()
    if settings.start and first - LONGEST_CLOSURE > _start(settings):
        warnings.append(f"Yahoo's prices begin on {first:%Y-%m-%d}, not {settings.start}.")
    if last + LONGEST_CLOSURE < (wanted := min(_end(settings), download.time)):
        warnings.append(f"Yahoo's prices end on {last:%Y-%m-%d}, not {wanted:%Y-%m-%d}.")
    return warnings


def _repairs(bars: pd.DataFrame, settings: DataSettings) -> list[str]:
    dates = _priced_dates(bars[bars[_REPAIRED]]) if _REPAIRED in bars else pd.DatetimeIndex([])
    dates = dates[(dates >= _start(settings)) & (dates <= _end(settings))]
    if dates.empty:
        return []
    return [f"Repaired {len(dates):,} of Yahoo's bars, the last on {dates[-1]:%Y-%m-%d}."]


def _resample(
    daily: pd.DataFrame, frequency: str, now: pd.Timestamp
) -> tuple[pd.DataFrame, pd.Timestamp | None]:
    """Longer bars, each dated by its last trading day, and the first day of an unfinished one.

    The unfinished bar is left out: its return would count as that of a whole period.
    """
    daily = daily[daily[_PRICE].notna()].tz_localize(None)
    weekmask = "1111111" if (daily.index[-30:].day_of_week > 4).any() else "1111100"
    # The periods before this one have no trading day left.
    next_day = np.busday_offset(now.date(), 0, roll="forward", weekmask=weekmask)
    is_over = daily.index.to_period(frequency) < pd.Period(next_day, frequency)
    unfinished = None if is_over.all() else daily.index[~is_over][0]
    daily = daily[is_over]
    periods = daily.index.to_period(frequency)
    rules = {"Open": "first", "High": "max", "Low": "min", "Close": "last", _PRICE: "last"}
    bars = daily.groupby(periods).agg({column: rules.get(column, "sum") for column in daily})
    splits = daily["Stock Splits"].replace(0, np.nan)  # Ratios, which compound.
    bars["Stock Splits"] = splits.groupby(periods).prod(min_count=1).fillna(0)
    return bars.set_axis(daily.index[~periods.duplicated(keep="last")]), unfinished


def _load(path: Path) -> Download:
    try:
        bars = pd.read_parquet(path)
    except (OSError, ValueError):
        raise InputError(f"{path}: the cached prices are damaged. Delete the file.") from None
    stored = bars.attrs.pop("downloaded", None)
    when = pd.Timestamp(stored) if stored else _on_exchange_clock(path.stat().st_mtime, bars)
    return Download(bars, when)


def _cache_warnings(download: Download, path: Path, settings: DataSettings) -> list[str]:
    warnings = []
    day = download.time.normalize()
    if day <= _end(settings) and day < _on_exchange_clock(time.time(), download.bars).normalize():
        warnings.append(f"Downloaded on {day:%Y-%m-%d}. For newer prices, delete {path}.")
    if _REPAIRED not in download.bars:
        warnings.append(f"Cached without repair. For repaired prices, delete {path}.")
    return warnings


def _store(download: Download, path: Path) -> list[str]:
    """Write a cache file whole or not at all, and return a warning if not at all."""
    bars = download.bars.copy()
    bars.attrs = {"downloaded": download.time.isoformat()}  # A file's own date is lost in a copy.
    draft = path.with_suffix(f".{uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        bars.to_parquet(draft)
        draft.replace(path)
    except OSError as error:
        return [f"Not cached, so a rerun may see other numbers: {error}."]
    finally:
        with suppress(OSError):
            draft.unlink()
    return []


def _download(ticker: str, interval: str) -> Download:
    with _yfinance() as yf:
        for wait in (0, *RATE_LIMIT_WAITS):
            time.sleep(wait)
            with suppress(yf.exceptions.YFRateLimitError):
                bars = _repair_adjusted_close(_request(ticker, interval, yf))
                return Download(bars, _on_exchange_clock(time.time(), bars))
    raise InputError(
        f"yahoo:{ticker}: Yahoo's rate limit held through {len(RATE_LIMIT_WAITS)} retries. "
        "Try again in a few minutes."
    )


def _request(ticker: str, interval: str, yf: Any) -> pd.DataFrame:
    client = _Client(yf.data.YfData())
    reason = f"Yahoo gave fewer than two {interval} prices. {_TRY_AGAIN}"
    try:
        source = yf.Ticker(ticker)
        source._data = client
        bars = source.history(
            period="max", interval=interval, auto_adjust=False, repair=True, timeout=TIMEOUT_SECONDS
        )
        # Repair asks for finer bars. It can do without those that Yahoo does not have.
        if (bars[_PRICE] > 0).sum() > 1 and not client.outages:
            return bars
    except yf.exceptions.YFRateLimitError:
        raise
    except Exception as error:  # yfinance lets through whatever a bad reply causes.
        cause = _one_line(f"{type(error).__name__}: {error}")
        reason = f"yfinance cannot read Yahoo's reply ({cause}). {_TRY_AGAIN}"
    raise InputError(f"yahoo:{ticker}: {[*client.outages, *client.refusals, reason][0]}")


def _repair_adjusted_close(bars: pd.DataFrame) -> pd.DataFrame:
    """Finish the repair of a price in the wrong unit, such as pence for pounds.

    With no finer bars to go by, yfinance mends the close and leaves the adjusted close as it was.
    """
    adjustment = bars[_PRICE] / bars["Close"]
    error = adjustment / adjustment.rolling(5, center=True, min_periods=3).median()
    unit = np.select([error.between(80, 125), error.between(1 / 125, 1 / 80)], [100, 0.01], 1)
    repaired = bars[_REPAIRED].eq(True) | (unit != 1)
    return bars.assign(**{_PRICE: bars[_PRICE] / unit, _REPAIRED: repaired})


class _Client:
    """yfinance's HTTP client, made to note why a request failed, which yfinance often drops."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._last_success: Any = None
        self.refusals: list[str] = []
        self.outages: list[str] = []  # Another try may succeed.

    def get(self, **request: Any) -> Any:
        try:
            reply = self._client.get(**request)
        except OSError as error:
            self.outages.append(
                f"cannot reach Yahoo ({type(error).__name__}). Check the network connection and "
                "try again, or use a file or sample:nasdaq."
            )
            raise
        if not (reason := _failure(reply)):
            self._last_success = reply
            return reply
        answer = f"Yahoo answered {reply.status_code} ({reason})."
        if advice := _REFUSALS.get(reply.status_code):
            self.refusals.append(f"{answer} {advice}")
        else:
            self.outages.append(f"{answer} {_TRY_AGAIN}")
        # Repair looks up the currency in the latest reply, even if that was a failure.
        return _without_bars(self._last_success) if self._last_success else reply

    cache_get = get  # yfinance's own would repeat a failed reply for as long as the process lives.


def _failure(reply: Any) -> str | None:
    """Yahoo's own reason, if a reply is a failure."""
    try:
        [body] = reply.json().values()  # Under "chart" or "finance".
        if error := body["error"]:
            return _one_line(error.get("description") or error["code"])
    except (ValueError, LookupError, AttributeError, TypeError):
        return _one_line(re.sub(r"(?s)<(style|script).*?</\1>|<.*?>", " ", reply.text)) or "no text"
    return None if reply.status_code < 400 else "no reason given"


def _without_bars(reply: Any) -> SimpleNamespace:
    """A reply that describes the same ticker, and has no prices."""
    body = reply.json()
    body["chart"]["result"][0]["indicators"] = {"quote": [{}]}
    return SimpleNamespace(text="", json=lambda: body)


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:200].rstrip(".")


@contextmanager
def _yfinance() -> Iterator[Any]:
    """yfinance, silenced. It must not raise for a failed request, or repair would stop at one."""
    import yfinance as yf

    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    yf.set_tz_cache_location(str(cache_folder()))
    logger = logging.getLogger("yfinance")
    before = yf.config.debug.hide_exceptions, logger.disabled
    yf.config.debug.hide_exceptions, logger.disabled = True, True
    try:
        with np.errstate(all="ignore"):  # Repair divides by deviations that may be zero.
            yield yf
    finally:
        yf.config.debug.hide_exceptions, logger.disabled = before
