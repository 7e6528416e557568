"""Gives each asset its group and its own costs, from `data.asset_table`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rllib_pgsl.data import files
from rllib_pgsl.data.asset import Asset, listing, warned
from rllib_pgsl.data.numbers import parse_numbers
from rllib_pgsl.data.table import CellError, Table, as_text
from rllib_pgsl.data.vocabulary import key
from rllib_pgsl.errors import InputError, did_you_mean

COSTS = ("fee_bps", "borrow_bps")
COLUMNS = ("asset", "group", *COSTS)
MAX_BPS = 10_000


def with_asset_table(assets: Sequence[Asset], path: str, universe: Collection[str]) -> list[Asset]:
    """`universe` is every asset of the price source, even those that `data.assets` leaves out."""
    table = files.open_undated(Path(path).expanduser())
    try:
        rows = _rows(table)
    except CellError as error:
        raise table.error(*error.args) from None
    if missing := [asset.name for asset in assets if asset.name not in rows.index]:
        raise InputError(
            f"{table.where}: no row for {listing(missing)}. Add each under the name that the "
            "prices give it, or leave it out with data.assets."
        )
    groups = tuple(sorted(set(rows.get("group", ()))))
    facts = rows.astype(object).where(rows.notna(), None).to_dict("index")
    described = [replace(asset, groups=groups, **facts[asset.name]) for asset in assets]
    spare = [name for name in rows.index if name not in universe]
    return warned(described, [f"data.asset_table: no prices for {listing(spare)}."] * bool(spare))


def _rows(table: Table) -> pd.DataFrame:
    """The table's facts, indexed by asset. An empty cost is NaN."""
    cells = table.read(list(range(len(table.labels))))
    filled = cells.apply(as_text) != ""
    cells = cells.loc[filled.any(axis=1), filled.any() | np.array(table.labels, dtype=bool)]
    cells.columns = _names(table, list(cells))
    for name in cells.columns.difference(COSTS):
        cells[name] = as_text(cells[name])
        for row in cells.index[cells[name] == ""]:
            raise CellError(row, f"'{name}' is empty. Fill it in, or remove the row.")
    for row, name in cells["asset"][cells["asset"].duplicated()].items():
        raise CellError(row, f"a second row for {name}. Remove one.")
    for name in cells.columns.intersection(COSTS):
        cells[name] = _costs(cells[name], name, table.decimal_hint)
    return cells.set_index("asset")


def _names(table: Table, columns: list[int]) -> list[str]:
    known = {key(name): name for name in COLUMNS}
    names: list[str] = []
    for label in map(table.label, columns):
        name = known.get(key(label.replace("(", " ")))  # As in "Fee (bps)".
        if name is None:
            hint = did_you_mean(label, COLUMNS)
            raise InputError(f"{table.where}: unknown column '{label}'. {hint}")
        if name in names:
            raise InputError(f"{table.where}: two columns are called '{name}'. Remove one.")
        names.append(name)
    if "asset" not in names or len(names) < 2:
        others = ", ".join(COLUMNS[1:])
        raise InputError(f"{table.where}: it needs the column 'asset', and any of {others}.")
    return names


def _costs(cells: pd.Series, name: str, decimal: str | None) -> pd.Series:
    text = as_text(cells)
    try:
        costs = parse_numbers(cells, name, None, lambda: decimal)
        wrong = (costs < 0) | (costs >= MAX_BPS) | text.str.contains("[%$€£]")
    except CellError as error:
        wrong = cells.index == error.args[0]
    for row, cell in text[wrong].items():
        raise CellError(
            row,
            f"'{cell[:40]}' under '{name}' is not a cost in basis points. Write a number from 0 "
            f"to under {MAX_BPS}, such as 2.5, or leave it empty for market.{name}.",
        )
    return costs
