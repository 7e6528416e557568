"""From a table's cells to each asset's dated numbers."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd

from rllib_pgsl.data.columns import Layout
from rllib_pgsl.data.dates import looks_like_date, parse_dates
from rllib_pgsl.data.limits import check_bars
from rllib_pgsl.data.numbers import looks_like_number, parse_numbers, shown_decimal
from rllib_pgsl.data.quotes import Quotes, in_order
from rllib_pgsl.data.table import CellError, Table, as_text
from rllib_pgsl.settings.data import DataSettings, last_instant


def read_quotes(
    table: Table, layout: Layout, settings: DataSettings
) -> Iterator[tuple[str, Quotes | None]]:
    """Every asset of a table, and its name. Those that `data.assets` leaves out are None."""
    cells = table.read(layout.columns())
    check_bars(len(cells) * len(layout.prices), table.where)
    clocks = None if layout.clock is None else cells[layout.clock]
    dates, utc = parse_dates(cells[layout.date], clocks, settings)
    undated = dates.isna()
    skipped = _count_undated(cells, undated, layout) if undated.any() else {}
    cells, dates = cells[~undated], dates[~undated]

    @cache
    def clue() -> str | None:
        others = table.sample.drop(columns=[layout.date, layout.ticker], errors="ignore")
        return shown_decimal(pd.Series(others.to_numpy().ravel())) or table.decimal_hint

    def numbers(column: int, rows: np.ndarray) -> pd.Series:
        return parse_numbers(cells[column].iloc[rows], table.label(column), settings.decimal, clue)

    inside = np.ones(len(dates), dtype=bool)
    if settings.start:
        inside &= dates.to_numpy() >= np.datetime64(settings.start)
    if settings.end:
        inside &= dates.to_numpy() <= np.datetime64(last_instant(settings.end))
    for name, owner, all_rows in _rows_by_asset(cells, layout):
        if settings.assets and name not in settings.assets:
            yield name, None
            continue
        rows, price = all_rows[inside[all_rows]], layout.prices[owner]
        columns = {"price": price, **layout.extras[owner]}
        own = pd.DataFrame({field: numbers(column, rows) for field, column in columns.items()})
        rivals = pd.DataFrame(index=own.index)
        for column in layout.rivals[owner]:
            with suppress(CellError):  # A fault in an unused column is no reason to stop.
                rivals[column] = numbers(column, rows)
        unused = tuple(map(table.label, layout.unused[owner]))
        dropped = {**skipped, "outside the period": len(all_rows) - len(rows)}
        quotes = Quotes(name, table, price, dates.iloc[rows], own, rivals, unused, dropped, utc)
        yield name, in_order(quotes)


def _count_undated(cells: pd.DataFrame, undated: pd.Series, layout: Layout) -> dict[str, int]:
    """Rows with no date may be empty, or notes. One with a price is an error, unless a footer."""
    last_dated = cells.index[~undated].max() if not undated.all() else np.inf
    text = cells[undated].apply(as_text)
    filled = text[(text != "").any(axis=1)]
    for row, line in filled.iterrows():
        stamp = line[layout.date]
        footer = row > last_dated and not any(map(str.isdigit, stamp))
        priced = any(looks_like_number(line[column]) for column in layout.prices.values())
        if priced and not footer:
            if layout.clock is not None and looks_like_date(stamp):
                stamp = f"{stamp} {line[layout.clock]}"
            way_on = "set data.date_format (such as '%d.%m.%Y %H:%M') or data.date_column"
            raise CellError(row, f"cannot read '{stamp[:40]}' as a date. Fix the row, or {way_on}.")
    return {"empty row": len(text) - len(filled), "not a row of data": len(filled)}


def _rows_by_asset(cells: pd.DataFrame, layout: Layout) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each asset's name, its entry in the layout, and the positions of its rows."""
    if layout.ticker is None:
        yield from ((name, name, np.arange(len(cells))) for name in layout.prices)
        return
    [(owner, price)] = layout.prices.items()
    tickers = _one_spelling(as_text(cells[layout.ticker]))
    for name, rows in tickers.groupby(tickers).indices.items():
        if name:
            yield name, owner, rows
        elif (priced := as_text(cells[price].iloc[rows]).map(looks_like_number)).any():
            raise CellError(priced.idxmax(), "a price with no ticker. Add it, or remove the row.")


def _one_spelling(tickers: pd.Series) -> pd.Series:
    """Gives a stray 'aapl' the commonest spelling of its ticker, so that its row is not lost."""
    commonest: dict[str, str] = {}
    spellings = {}
    for typed in tickers.value_counts().index:
        name = " ".join(unicodedata.normalize("NFKC", typed).split())
        spellings[typed] = commonest.setdefault(name.casefold().rstrip("."), name)
    return tickers.map(spellings)
