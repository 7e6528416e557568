"""Which column of a table of positions belongs to which asset."""

import re
from collections.abc import Collection

from rllib_pgsl.data.asset import listing
from rllib_pgsl.data.columns import Layout, find_axes, holds_numbers, named_columns
from rllib_pgsl.data.table import Table
from rllib_pgsl.data.vocabulary import key
from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.settings.data import DataSettings

POSITION = ("position", "positions", "pos", "weight", "weights", "signal", "level", "exposure")
"""Names that say "this is the position", the best first."""
_UNNAMED = ("asset", "price", "prices", "data")
_LIKE_A_TICKER = re.compile(r"[A-Z\d^=./-]{2,}|[A-Z]")


class AssetNames:
    """The data's assets, found by their names in any case."""

    def __init__(self, names: Collection[str]) -> None:
        self.all = list(names)
        self._spellings = {_folded(name): name for name in names} | {name: name for name in names}

    def find(self, label: str) -> str | None:
        bare = label.removeprefix("'")  # Which keeps a name as text in a spreadsheet.
        spellings = (label, bare, _folded(label), _folded(bare))
        return next(filter(None, map(self._spellings.get, spellings)), None)

    def is_another(self, label: str) -> bool:
        """Whether a lone series is for some other asset. A lone asset is named after its file."""
        unnamed = len(self.all) == 1 and key(self.all[0]) in _UNNAMED
        return bool(_LIKE_A_TICKER.fullmatch(label)) and key(label) not in POSITION and not unnamed

    def unknown(self, where: str, labels: list[str]) -> InputError:
        hint = did_you_mean(labels[0], self.all)
        if not hint.startswith("Did"):
            hint = f"It has {listing(self.all, 10)}."
        quoted = listing([f"'{label}'" for label in labels], 10)
        return InputError(
            f"{where}: the data has no asset {quoted}. {hint} Rename or remove those positions, "
            "or add their prices."
        )


def find_layout(
    table: Table, reading: DataSettings, names: AssetNames, sized: bool
) -> tuple[Layout, list[str]]:
    """The columns of positions, and the labels of those that are not read.

    Args:
        sized: Whether levels will be sized. A run's decisions have a column for either case.
    """
    date, clock, ticker = find_axes(table, reading)
    if not reading.ticker_column:
        ticker = _tickers(table, ticker, names)
    rest = [column for column in range(len(table.labels)) if column not in (date, clock, ticker)]
    owners = {c: names.find(table.tickers[c]) or names.find(table.labels[c]) for c in rest}
    filled = [c for c in rest if table.sample[c].any()]
    numeric = [c for c in rest if owners[c] or holds_numbers(table, c, date)]
    if reading.price_column:
        chosen = named_columns(table, reading.price_column, "column")
    elif ticker is None and any(owners.values()):
        chosen = numeric
    else:
        chosen = _the_position(table, numeric or filled or rest, sized)
    if ticker is None and len(chosen) == 1 and not owners.get(chosen[0]):
        owners[chosen[0]] = _lone_asset(table, chosen[0], names, bool(reading.price_column))
    columns: dict[str, int] = {}
    for column in chosen:
        name = owners.get(column) or table.tickers[column] or table.label(column)
        if columns.setdefault(name, column) != column:
            raise InputError(f"{table.where}: two columns are for '{name}'. Remove one.")
    if ticker is not None and len(columns) > 1:
        raise _ask(table, chosen)
    unread = [table.label(c) for c in rest if c not in chosen and (c in numeric or table.labels[c])]
    nothing: dict[str, list[int]] = {name: [] for name in columns}
    extras: dict[str, dict[str, int]] = {name: {} for name in columns}
    return Layout(date, clock, ticker, columns, extras, nothing, nothing, False), unread


def _tickers(table: Table, by_label: int | None, names: AssetNames) -> int | None:
    """The column of tickers. The assets' names tell it where its label misleads or is missing."""
    if by_label is not None:
        return None if names.find(table.labels[by_label]) else by_label  # CODE may be an asset.
    others = (c for c, label in enumerate(table.labels[:-1]) if not names.find(label))
    return next((c for c in others if table.sample[c].map(names.find).notna().mean() > 0.5), None)


def _the_position(table: Table, columns: list[int], sized: bool) -> list[int]:
    """The one column of positions. If there are several, they may be for unknown assets."""
    if not columns:
        raise InputError(f"{table.where}: found no column of positions. Set file.column.")
    keys = [key(table.labels[column]) for column in columns]
    named = [c for c, name in zip(columns, keys, strict=True) if name in POSITION]
    if sorted(key(table.labels[column]) for column in named) == ["level", "position"]:
        return [columns[keys.index("level" if sized else "position")]]
    if len(columns) == 1 or all(_LIKE_A_TICKER.fullmatch(table.labels[c]) for c in columns):
        return columns
    if len(named) != 1:
        raise _ask(table, columns)
    return named


def _lone_asset(table: Table, column: int, names: AssetNames, asked_for: bool) -> str | None:
    """The asset of a lone column that has no asset's name, or None if it names another."""
    label = table.tickers[column] or table.labels[column]
    if names.is_another(label) and not asked_for:
        return None
    if len(names.all) > 1 and not names.find(table.name):
        raise InputError(
            f"{table.where}: its one column of positions, '{table.label(column)}', names none of "
            f"the assets: {listing(names.all, 10)}. Give each asset a column with its name, add a "
            "column of tickers, or keep one asset with data.assets."
        )
    return names.find(table.name) or names.all[0]


def _ask(table: Table, columns: list[int]) -> InputError:
    return InputError(
        f"{table.where}: the positions may be any of {listing([*map(table.label, columns)], 10)}. "
        "Set file.column to one of them or, if they are assets, name them as the data does."
    )


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()
