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
from datetime import date
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
import platformdirs

from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import DataSettings

RATE_LIMIT_WAITS = (2, 8, 20)
TIMEOUT_SECONDS = 10


def cache_folder() -> Path:
    return platformdirs.user_cache_path("rllib-pgsl") / "yahoo"


def tickers_in(spec: str) -> list[str]:
    tickers = list(dict.fromkeys(spec.upper().replace(",", " ").split()))
    if not tickers or not all(re.fullmatch(r"[A-Z0-9^][A-Z0-9.=&_-]{0,30}", t) for t in tickers):
        raise InputError(f"yahoo:{spec}: expected tickers, as in yahoo:META or yahoo:AAPL,MSFT.")
    return tickers


def history(ticker: str, settings: DataSettings, fresh: bool) -> tuple[pd.DataFrame, list[str]]:
    """A ticker's bars, and any warnings. A fresh download neither reads nor changes the cache."""
    if fresh:
        return _download(ticker, settings.interval), []
    # A new period gets a new download, or a later data.end would find only the old bars.
    period = hashlib.sha256(f"{settings.start}/{settings.end}".encode()).hexdigest()[:8]
    path = cache_folder() / f"{ticker}-{settings.interval}-{period}.parquet"
    if path.exists():
        return _load(path), [] if settings.end else _age(path)
    bars = _download(ticker, settings.interval)
    try:
        _store(bars, path)
    except OSError as error:
        return bars, [f"Not cached, so a rerun may see other numbers: {error}."]
    return bars, []


def _load(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except (OSError, ValueError):
        raise InputError(f"{path}: the cached prices are damaged. Delete the file.") from None


def _age(path: Path) -> list[str]:
    day = date.fromtimestamp(path.stat().st_mtime)
    return [f"Downloaded on {day}. For newer prices, delete {path}."] if day < date.today() else []


def _store(bars: pd.DataFrame, path: Path) -> None:
    """Renames the file into place, so that no reader ever sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid4().hex}.tmp")
    try:
        bars.to_parquet(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _download(ticker: str, interval: str) -> pd.DataFrame:
    with _yfinance() as yf:
        for wait in (0, *RATE_LIMIT_WAITS):
            time.sleep(wait)
            try:
                bars = yf.Ticker(ticker).history(
                    period="max", interval=interval, auto_adjust=False, timeout=TIMEOUT_SECONDS
                )
            except yf.exceptions.YFRateLimitError:
                continue
            except Exception as error:  # yfinance lets through whatever a bad reply causes.
                raise InputError(f"yahoo:{ticker}: {_explain(error, interval, yf)}") from None
            if bars.empty:
                raise InputError(f"yahoo:{ticker}: {_no_prices(interval)}")
            return bars
    raise InputError(
        f"yahoo:{ticker}: Yahoo's rate limit held through {len(RATE_LIMIT_WAITS)} retries. "
        "Try again in a few minutes."
    )


@contextmanager
def _yfinance() -> Iterator[Any]:
    """yfinance, made to raise its errors: by default it logs them and returns an empty table."""
    import yfinance as yf

    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    yf.set_tz_cache_location(str(cache_folder()))
    logger = logging.getLogger("yfinance")
    before = yf.config.debug.hide_exceptions, logger.disabled
    yf.config.debug.hide_exceptions, logger.disabled = False, True
    try:
        yield yf
    finally:
        yf.config.debug.hide_exceptions, logger.disabled = before


def _explain(error: Exception, interval: str, yf: Any) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status == 404 or isinstance(error, yf.exceptions.YFTickerMissingError):
        return _no_prices(interval)
    cause = "cannot reach Yahoo" if isinstance(error, OSError) else "cannot read Yahoo's reply"
    return (
        f"{cause} ({type(error).__name__}). Check the network connection and try again, "
        "or use a file or sample:nasdaq."
    )


def _no_prices(interval: str) -> str:
    return f"Yahoo has no {interval} prices for this ticker. Check its spelling on Yahoo Finance."
