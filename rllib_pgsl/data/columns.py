"""Which column holds the dates, which the tickers, and which each asset's prices."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rllib_pgsl.data import vocabulary
from rllib_pgsl.data.dates import looks_like_clock, looks_like_date
from rllib_pgsl.data.numbers import is_missing, looks_like_number
from rllib_pgsl.data.table import Table
from rllib_pgsl.data.vocabulary import key
from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.settings.data import DataSettings


@dataclass(frozen=True)
class Layout:
    """Column numbers, from 0.

    Attributes:
        prices: By asset. With a `ticker` column there is one entry, which all assets share.
        extras: By asset, then by the name that the user asked for.
    """

    date: int
    clock: int | None
    ticker: int | None
    prices: dict[str, int]
    extras: dict[str, dict[str, int]]

    def columns(self) -> list[int]:
        extras = [column for named in self.extras.values() for column in named.values()]
        used = {self.date, self.clock, self.ticker, *self.prices.values(), *extras}
        return sorted(column for column in used if column is not None)


def find_layout(table: Table, settings: DataSettings) -> Layout:
    date = _date(table, settings)
    rest = [column for column in range(len(table.labels)) if column != date]
    clock = next((column for column in rest if _is_clock(table, column)), None)
    ticker = _ticker(table, [column for column in rest if column != clock], settings)
    extras = {name: _named(table, name, "extra_columns") for name in settings.extra_columns}
    rest = [column for column in rest if column not in (clock, ticker)]
    prices = _prices(table, rest, {c for found in extras.values() for c in found}, settings)
    if ticker is not None and len(prices) > 1:
        raise _ask_for_price(table, prices.values(), "several columns may be the price")
    own_extras = {
        asset: {name: _own(table, found, price, name) for name, found in extras.items()}
        for asset, price in prices.items()
    }
    return Layout(date, clock, ticker, prices, own_extras)


def _named(table: Table, name: str, setting: str) -> list[int]:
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


def _own(table: Table, found: list[int], price: int, name: str) -> int:
    """Of the columns with one name, that of this price's asset, or one that all share."""
    own = [column for column in found if table.tickers[column] in (table.tickers[price], "")]
    if len(own) != 1:
        raise InputError(
            f"{table.where}: {len(own)} columns are called '{name}' for one asset "
            "(data.extra_columns). Give each asset exactly one."
        )
    return own[0]


def _share(table: Table, column: int, test: Callable[[str], bool]) -> float:
    """The share of a column's sampled values that pass a test, or NaN if it has no values."""
    values = [cell for cell in table.sample[column].tolist() if not is_missing(cell)]
    return sum(map(test, values)) / len(values) if values else np.nan


def _best_named(table: Table, columns: Iterable[int], names: tuple[str, ...]) -> list[int]:
    ranks = {column: vocabulary.rank(table.labels[column], names) for column in columns}
    best = min((rank for rank in ranks.values() if rank is not None), default=-1)
    return [column for column, rank in ranks.items() if rank == best]


def _date(table: Table, settings: DataSettings) -> int:
    if settings.date_column:
        return _named(table, settings.date_column, "date_column")[0]
    columns = range(len(table.labels))
    dated = [column for column in columns if _share(table, column, looks_like_date) >= 0.5]
    spelt_out = [column for column in dated if _share(table, column, _is_count) < 0.5]
    # A volume looks like Unix time, so a bare number needs a fitting name or the first place.
    counted = [column for column in dated if column == 0 or not table.labels[column]]
    named = _best_named(table, dated, vocabulary.DATE)
    found = named or spelt_out or _best_named(table, columns, vocabulary.DATE) or counted
    if not found:
        raise InputError(
            f"{table.where}: found no column of dates. Add one, or set data.date_column "
            "and data.date_format."
        )
    return found[0]


def _is_count(cell: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", cell) is not None


def _is_clock(table: Table, column: int) -> bool:
    if key(table.labels[column]) == "time":
        return _share(table, column, lambda cell: not looks_like_date(cell)) >= 0.5
    return _share(table, column, looks_like_clock) >= 0.5


def _ticker(table: Table, columns: list[int], settings: DataSettings) -> int | None:
    if settings.ticker_column:
        return _named(table, settings.ticker_column, "ticker_column")[0]
    # In a table with a column for each asset, PAIR or TIC is an asset, and has decimals.
    likely = [
        column
        for column in columns
        if key(table.labels[column]) in vocabulary.TICKER
        and _share(table, column, lambda cell: cell.isdigit() or not looks_like_number(cell)) == 1
    ]
    unnamed = [
        column
        for column in columns
        if not table.labels[column] and _share(table, column, lambda cell: cell[0].isalpha()) == 1
    ]
    return next(iter(_best_named(table, likely, vocabulary.TICKER) or unnamed), None)


def _prices(
    table: Table, columns: list[int], extras: set[int], settings: DataSettings
) -> dict[str, int]:
    if settings.price_column:
        return _by_asset(table, _named(table, settings.price_column, "price_column"), table.tickers)
    if settings.assets and set(settings.assets) <= {table.labels[c] for c in columns}:
        return _by_asset(table, [c for c in columns if table.labels[c]], table.labels)
    if found := _by_price_name(table, columns, table.labels, table.tickers):
        return found
    fields, tickers = zip(*map(_split_label, table.labels), strict=True)
    if found := _by_price_name(table, columns, list(fields), list(tickers)):
        return found if len(found) > 1 else {table.name: next(iter(found.values()))}
    return _one_column_each(table, [column for column in columns if column not in extras])


def _by_price_name(
    table: Table, columns: list[int], labels: list[str], tickers: list[str]
) -> dict[str, int]:
    """Each asset's best-named column: the adjusted close, else the close, and so on."""
    ranks = {c: rank for c in columns if (rank := vocabulary.price_rank(labels[c])) is not None}
    best = {tickers[column]: ranks[column] for column in sorted(ranks, key=lambda c: -ranks[c])}
    return _by_asset(table, [c for c in ranks if ranks[c] == best[tickers[c]]], tickers)


def _split_label(label: str) -> tuple[str, str]:
    """The field and the ticker of a label such as AAPL.Close or Adj Close_AAPL."""
    cuts = [(label[: cut.start()], label[cut.end() :]) for cut in re.finditer(r"[._ :-]+", label)]
    pairs = [pair for left, right in cuts for pair in ((left, right), (right, left))]
    known = [pair for pair in pairs if vocabulary.price_rank(pair[0]) is not None]
    return max(known, key=lambda pair: len(pair[0]), default=("", ""))


def _by_asset(table: Table, columns: list[int], names: list[str]) -> dict[str, int]:
    prices: dict[str, int] = {}
    for column in columns:
        first = prices.setdefault(names[column] or table.name, column)
        if first != column:
            raise _ask_for_price(table, [first, column], "two columns have the same name")
    return prices


def _one_column_each(table: Table, columns: list[int]) -> dict[str, int]:
    """No label says 'price', so each column of numbers is an asset: unless it is part of a bar."""
    numeric = [column for column in columns if not _share(table, column, looks_like_number) < 0.5]
    named = [c for c in numeric if key(table.labels[c]) not in vocabulary.ROW_NUMBER]
    numeric = named or [c for c in numeric if _share(table, c, looks_like_number) > 0]
    if not numeric:
        raise InputError(f"{table.where}: found no column of prices. Set data.price_column.")
    if not named and len(numeric) > 1:
        raise _ask_for_price(table, numeric, "no header line says which column is the price")
    words = {word for column in numeric for word in vocabulary.words(table.labels[column])}
    if words.intersection(vocabulary.NOT_PRICE) or _holds_a_bar(table, numeric):
        error = _ask_for_price(table, numeric, "no column has a name like Close or Price")
        raise InputError(f"{error} If each is an asset, list them in data.assets.")
    if len(numeric) == 1 and key(table.labels[numeric[0]]) in vocabulary.GENERIC:
        return {table.name: numeric[0]}
    return _by_asset(table, numeric, table.labels)


def _holds_a_bar(table: Table, columns: list[int]) -> bool:
    """Whether four neighbouring columns move as open, high, low and close do, in any language."""
    # Only the order within a row matters, so a comma may as well be a point.
    digits = table.sample[columns[:8]].apply(lambda text: text.str.replace(",", "."))
    digits = digits.replace(r"\.(\d+\.)", r"\1", regex=True)
    values = digits.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    for start in range(values.shape[1] - 3):
        four = values[:, start : start + 4]
        four = four[(four > 0).all(axis=1)]
        if len(four) < 5:
            continue
        low, one, other, high = four[:, four.mean(axis=0).argsort()].T
        inside = (low <= np.minimum(one, other)) & (np.maximum(one, other) <= high)
        crossing = min((one < other).mean(), (one > other).mean())
        if inside.mean() > 0.95 and crossing > 0.2 and np.median(high / low) < 1.2:
            return True
    return False


def _ask_for_price(table: Table, columns: Iterable[int], cause: str) -> InputError:
    choices = [f"{c + 1} ({table.labels[c] or table.sample[c].iloc[0]})" for c in columns]
    return InputError(
        f"{table.where}: {cause}. Set data.price_column to one of these numbers: "
        f"{', '.join(choices[:12])}."
    )
