"""From a source to clean assets: the one entry point of the data layer."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rllib_pgsl.data import files, yahoo
from rllib_pgsl.data.asset import Asset
from rllib_pgsl.data.clean import Quotes, clean, in_period
from rllib_pgsl.data.limits import check_bars
from rllib_pgsl.data.reader import read_quotes
from rllib_pgsl.data.table import from_pandas
from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.settings.data import DataSettings

SAMPLES = ("nasdaq", "sp500")

Source: TypeAlias = str | Path | pd.DataFrame | pd.Series
Found = Iterator[tuple[str, Quotes | None]]  # None for an asset that `data.assets` leaves out.


def load_assets(
    source: Source, settings: DataSettings, *, fresh: bool = False, inspect: bool = False
) -> list[Asset]:
    """The assets of a source, sorted by name.

    Args:
        fresh: Ask Yahoo again, leaving the cached numbers as they are.
        inspect: Report a suspected split as a warning, where a run would stop.

    Raises:
        InputError: For any fault of the source, in one line.
    """
    where = str(source) if isinstance(source, str | Path) else f"the {type(source).__name__}"
    offered: set[str] = set()
    origins: dict[str, str] = {}
    assets: list[Asset] = []
    bars = 0
    for name, quotes in _find(source, where, settings, fresh):
        offered.add(name)
        if quotes is None:
            continue
        if origins.setdefault(name, quotes.where) != quotes.where:
            raise InputError(
                f"{where}: both {origins[name]} and {quotes.where} hold '{name}'. "
                "Join them into one file, or remove one."
            )
        if asset := clean(quotes, settings, inspect):
            assets.append(asset)
            bars += len(asset.bars)
            check_bars(bars, where)
    for name in settings.assets:
        if name not in offered:
            hint = did_you_mean(name.upper() if name.upper() in offered else name, offered)
            raise InputError(f"{where}: no asset '{name}' (data.assets). {hint}")
    assets.sort(key=lambda asset: asset.name)
    return _account_for_empty(assets, set(origins), where, settings)


def _account_for_empty(
    assets: list[Asset], wanted: set[str], where: str, settings: DataSettings
) -> list[Asset]:
    """An asset that lists after the period is left out, unless it was asked for by name."""
    empty = ", ".join(sorted(wanted - {asset.name for asset in assets}))
    if not assets or (empty and settings.assets):
        period = f"between data.start ({settings.start}) and data.end ({settings.end})"
        advice = f" {period}. Widen the period" if settings.start or settings.end else ". Add rows"
        raise InputError(f"{where}: fewer than two prices{empty and f' for {empty}'}{advice}.")
    if empty:
        warning = f"Left out, with fewer than two prices in the period: {empty}."
        assets[0] = replace(assets[0], warnings=(*assets[0].warnings, warning))
    return assets


def _find(source: Source, where: str, settings: DataSettings, fresh: bool) -> Found:
    if isinstance(source, pd.DataFrame | pd.Series):
        return iter(read_quotes(from_pandas(source, where, "asset"), settings).items())
    if not isinstance(source, str | Path) or source == "":
        raise InputError(
            f"data.source: expected a path, a name such as sample:nasdaq or a pandas object, "
            f"not {where or 'empty text'}."
        )
    scheme, _, spec = where.partition(":") if ":" in where else ("", "", "")
    match scheme.lower():
        case "yahoo":
            return _yahoo(spec, settings, fresh)
        case "sample":
            return _sample(spec, settings)
        case "synthetic":
            return _synthetic(spec, settings)
    return _files(Path(source).expanduser(), settings)


def _files(path: Path, settings: DataSettings) -> Found:
    for file in files.find(path):
        yield from read_quotes(files.open_table(file, settings), settings).items()


def _for_known_format(settings: DataSettings) -> DataSettings:
    """Drops the settings that say how to parse a file, which may be meant for another source."""
    kept = {"start", "end", "assets", "extra_columns", "price_column"}
    return DataSettings(**settings.model_dump(include=kept))


def _sample(name: str, settings: DataSettings) -> Found:
    if name not in SAMPLES:
        raise InputError(f"sample:{name}: unknown sample. {did_you_mean(name, SAMPLES)}")
    arch = find_spec("arch")  # Finds the package without the seconds that importing it takes.
    assert arch is not None and arch.origin is not None
    settings = _for_known_format(settings)
    table = files.open_table(Path(arch.origin).parent / "data" / name / f"{name}.csv.gz", settings)
    yield from read_quotes(replace(table, where=f"sample:{name}"), settings).items()


def _yahoo(spec: str, settings: DataSettings, fresh: bool) -> Found:
    for ticker in yahoo.tickers_in(spec):
        if settings.assets and ticker not in settings.assets:
            yield ticker, None
            continue
        bars, warnings = yahoo.history(ticker, settings, fresh)
        table = from_pandas(bars, f"yahoo:{ticker}", ticker)
        for name, quotes in read_quotes(table, _for_known_format(settings)).items():
            yield name, quotes and replace(quotes, warnings=tuple(warnings))


def _synthetic(spec: str, settings: DataSettings) -> Found:
    from rllib_pgsl.data.synthetic import generate  # Spares other sources the import of scipy.

    where = f"synthetic:{spec}"
    for name, bars in generate(spec).items():
        if settings.assets and name not in settings.assets:
            yield name, None
            continue
        for column in settings.extra_columns:
            if column not in bars:
                raise InputError(
                    f"{where}: no column '{column}'. Remove it from data.extra_columns: "
                    "the only one is 'signal', in synthetic:persistent."
                )
        rows = bars.reset_index()
        rows = rows[in_period(rows["date"], settings)]
        numbers = rows[["price", *dict.fromkeys(settings.extra_columns)]]
        dropped = {"outside the period": len(bars) - len(rows)}
        quotes = Quotes(name, where, rows["date"], numbers, dropped=dropped, may_hold_splits=False)
        yield name, quotes
