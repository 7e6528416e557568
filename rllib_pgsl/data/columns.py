"""Which column holds the dates, which the tickers, and which each asset's prices."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rllib_pgsl.data import vocabulary
from rllib_pgsl.data.dates import CLOCK, looks_like_date
from rllib_pgsl.data.numbers import is_missing, looks_like_number
from rllib_pgsl.data.table import Table
from rllib_pgsl.data.vocabulary import key
from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.settings.data import DataSettings

BAR = ("open", "low", *vocabulary.NOT_AN_ASSET)
WORD = re.compile(r"[^\W\d]")
DECIMAL = re.compile(r"\W*\d+[.,][\d.,]+\W*")
COUNT = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True)
class Layout:
    """Column numbers, from 0. Mappings are by asset; with a `ticker` column, all share one entry.

    Attributes:
        extras: Within an asset, by the name that the user asked for.
        rivals: The unused columns of numbers whose names do not rule them out as the price.
        guessed: Whether nothing but their being numbers says that the `prices` are assets.
    """

    date: int
    clock: int | None
    ticker: int | None
    prices: dict[str, int]
    extras: dict[str, dict[str, int]]
    unused: dict[str, list[int]]
    rivals: dict[str, list[int]]
    guessed: bool

    def columns(self) -> list[int]:
        extras = [column for named in self.extras.values() for column in named.values()]
        rivals = [column for own in self.rivals.values() for column in own]
        used = {self.date, self.clock, self.ticker, *self.prices.values(), *extras, *rivals}
        return sorted(column for column in used if column is not None)


def find_axes(table: Table, settings: DataSettings) -> tuple[int, int | None, int | None]:
    """The columns of the dates, of the times of day and of the tickers."""
    if table.sample.empty:
        raise InputError(f"{table.where}: no rows of data. Each needs a date and a price.")
    date = _date(table, settings)
    rest = [column for column in range(len(table.labels)) if column != date]
    clock = next((column for column in rest if _is_clock(table, column)), None)
    return date, clock, _ticker(table, [column for column in rest if column != clock], settings)


def find_layout(table: Table, settings: DataSettings) -> Layout:
    date, clock, ticker = find_axes(table, settings)
    named = {name: named_columns(table, name, "extra_columns") for name in settings.extra_columns}
    rest = [column for column in range(len(table.labels)) if column not in (date, clock, ticker)]
    free = [c for c in rest if not any(c in found for found in named.values())]
    numeric = [c for c in free if holds_numbers(table, c, date)]
    prices, owners, guessed = _prices(table, rest, numeric, settings)
    if ticker is not None and len(prices) > 1:
        raise table.ask(prices.values(), "several columns may be the price")
    layout = Layout(date, clock, ticker, prices, {}, {}, {}, guessed)
    spare = sorted(set(free) - set(prices.values()))
    for asset, price in prices.items():
        layout.extras[asset] = {}
        for name, found in named.items():
            own = [column for column in found if table.tickers[column] in (owners[price], "")]
            if len(own) != 1:
                cause = f"{len(own)} columns are called '{name}' for {asset} (data.extra_columns)"
                raise InputError(f"{table.where}: {cause}. Give each asset exactly one.")
            layout.extras[asset][name] = own[0]
        layout.unused[asset] = own = [c for c in spare if owners[c] in (owners[price], "")]
        own = [c for c in own if c in numeric and key(table.labels[c]) not in BAR]
        sure = settings.price_column or table.labels[price] in settings.assets
        layout.rivals[asset] = [] if sure or vocabulary.is_adjusted(table.labels[price]) else own
    return layout


def named_columns(table: Table, name: str, setting: str) -> list[int]:
    """The columns that a setting names: exactly, else loosely, else by number."""
    for spelling in (str.strip, str.casefold, key):
        wanted = spelling(name)
        found = [i for i, label in enumerate(table.labels) if label and spelling(label) == wanted]
        if found:
            return found
    if name.isdecimal() and 1 <= int(name) <= len(table.labels):
        return [int(name) - 1]
    labels = set(filter(None, table.labels))
    hint = did_you_mean(name, labels) if labels else f"Give a number from 1 to {len(table.labels)}."
    raise InputError(f"{table.where}: no column '{name}' (data.{setting}). {hint}")


def _share(table: Table, column: int, test: Callable[[str], object]) -> float:
    """The share of a column's sampled values that pass a test, or NaN if it has no values."""
    values = [cell for cell in table.sample[column].tolist() if not is_missing(cell)]
    return len([*filter(test, values)]) / len(values) if values else np.nan


def _best_named(labels: list[str], columns: Iterable[int], names: tuple[str, ...]) -> list[int]:
    ranks = {c: names.index(key(labels[c])) for c in columns if key(labels[c]) in names}
    return [column for column, rank in ranks.items() if rank == min(ranks.values())]


def _date(table: Table, settings: DataSettings) -> int:
    if settings.date_column:
        return named_columns(table, settings.date_column, "date_column")[0]
    columns = range(len(table.labels))
    best = _best_named(table.labels, columns, vocabulary.DATE)
    if best and _share(table, best[0], looks_like_date) >= 0.5:  # Spares a wide table the search.
        return best[0]
    dated = [column for column in columns if _share(table, column, looks_like_date) >= 0.5]
    spelt_out = [column for column in dated if _share(table, column, COUNT.fullmatch) < 0.5]
    # A volume looks like Unix time, so a bare number needs a fitting name or the first place.
    counted = [column for column in dated if column == 0 or not table.labels[column]]
    named = _best_named(table.labels, dated, vocabulary.DATE)
    found = named or spelt_out or best or counted
    if not found:
        advice = "Add one, or set data.date_column and data.date_format."
        raise InputError(f"{table.where}: found no column of dates. {advice}")
    return found[0]


def _is_clock(table: Table, column: int) -> bool:
    if key(table.labels[column]) == "time":
        return _share(table, column, lambda cell: not looks_like_date(cell)) >= 0.5
    return _share(table, column, lambda cell: ":" in cell and re.fullmatch(CLOCK, cell)) >= 0.5


def _ticker(table: Table, columns: list[int], settings: DataSettings) -> int | None:
    if settings.ticker_column:
        return named_columns(table, settings.ticker_column, "ticker_column")[0]
    # In a table with a column for each asset, PAIR or TIC is an asset, and has decimals.
    named = [c for c in columns if key(table.labels[c]) in vocabulary.TICKER]
    likely = [c for c in named if _share(table, c, DECIMAL.fullmatch) == 0]
    unnamed = [c for c in columns if not table.labels[c] and _share(table, c, WORD.match) == 1]
    return next(iter(_best_named(table.labels, likely, vocabulary.TICKER) or unnamed), None)


def holds_numbers(table: Table, column: int, date: int) -> bool:
    """Numbers that do not count the rows, or a name with none yet: an asset may list later."""
    if column < date and _share(table, column, str.isdecimal) == 1:
        return not pd.to_numeric(table.sample[column], "coerce").dropna().is_monotonic_increasing
    share = _share(table, column, looks_like_number)
    return share >= 0.5 or (np.isnan(share) and bool(table.labels[column]))


def _prices(
    table: Table, columns: list[int], numeric: list[int], settings: DataSettings
) -> tuple[dict[str, int], list[str], bool]:
    """Each asset's price, each column's asset if it has one, and `Layout.guessed`."""
    labels, tickers = table.labels, table.tickers
    if settings.price_column:
        chosen = named_columns(table, settings.price_column, "price_column")
        return _by_asset(table, chosen, tickers), tickers, False
    if settings.assets and set(settings.assets) <= {labels[c] for c in columns}:
        chosen = [c for c in columns if labels[c] in settings.assets]
        return _by_asset(table, chosen, labels), tickers, False
    if found := _by_price_name(table, columns, labels, tickers):
        return found, tickers, False
    fields, names = map(list, zip(*map(_split_label, labels), strict=True))
    found = _by_price_name(table, columns, fields, names)
    owners = [max((name for name in found if name in each), key=len, default="") for each in labels]
    # AAPL.Close names a field only if every column is some ticker's. T. Rowe Price does not.
    if found and all(owners[column] for column in numeric):
        return found if len(found) > 1 else {table.name: found.popitem()[1]}, owners, True
    if not numeric:
        raise InputError(f"{table.where}: found no column of prices. Set data.price_column.")
    if len(numeric) > 1 and not all(labels[column] for column in numeric):
        raise table.ask(numeric, "no header line names every column of numbers")
    if len(numeric) == 1 and key(labels[numeric[0]]) in vocabulary.GENERIC:
        return {table.name: numeric[0]}, tickers, True
    return _by_asset(table, numeric, labels), tickers, True


def _by_price_name(
    table: Table, columns: list[int], labels: list[str], tickers: list[str]
) -> dict[str, int]:
    """Each asset's best-named column: the adjusted close, else the close, and so on."""
    named = [c for c in columns if key(labels[c]) in vocabulary.PRICE]
    groups = [[c for c in named if tickers[c] == ticker] for ticker in dict.fromkeys(tickers)]
    best = [c for group in groups for c in _best_named(labels, group, vocabulary.PRICE)]
    return _by_asset(table, best, tickers)


def _split_label(label: str) -> tuple[str, str]:
    """The field and the ticker of a label such as AAPL.Close or Adj Close_AAPL."""
    cuts = [(label[: cut.start()], label[cut.end() :]) for cut in re.finditer(r"[._ :-]+", label)]
    pairs = [pair for left, right in cuts for pair in ((left, right), (right, left))]
    known = [pair for pair in pairs if key(pair[0]) in vocabulary.PRICE]
    return max(known, key=lambda pair: len(pair[0]), default=("", ""))


def _by_asset(table: Table, columns: list[int], names: list[str]) -> dict[str, int]:
    prices: dict[str, int] = {}
    for column in columns:
        first = prices.setdefault(names[column] or table.name, column)
        if first != column:
            raise table.ask([first, column], "two columns have the same name")
    return prices
