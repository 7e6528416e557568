"""From a table's cells to each asset's dated numbers."""

import unicodedata
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from rllib_pgsl.data.clean import Quotes, in_period
from rllib_pgsl.data.columns import Layout, find_layout
from rllib_pgsl.data.dates import looks_like_date, parse_dates
from rllib_pgsl.data.limits import check_bars
from rllib_pgsl.data.numbers import looks_like_number, parse_numbers, shown_decimal
from rllib_pgsl.data.table import CellError, Table, as_text
from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import DataSettings


def read_quotes(table: Table, settings: DataSettings) -> dict[str, Quotes | None]:
    """Every asset of a table, by name. Those that `data.assets` leaves out are None."""
    if table.sample.empty:
        raise InputError(
            f"{table.where}: no rows of data. It needs a date and a price on each row."
        )
    layout = find_layout(table, settings)
    try:
        return dict(_read(table, layout, settings))
    except CellError as error:
        message = " ".join(str(error).split())  # A quoted cell may hold a line break.
        raise InputError(f"{table.where}, {table.row_word} {error.row}: {message}") from None


def _read(
    table: Table, layout: Layout, settings: DataSettings
) -> Iterator[tuple[str, Quotes | None]]:
    cells = table.read(layout.columns())
    check_bars(len(cells) * len(layout.prices), table.where)
    clocks = None if layout.clock is None else cells[layout.clock]
    dates = parse_dates(cells[layout.date], clocks, settings)
    undated = dates.isna()
    skipped = _count_undated(cells, undated, layout)
    cells, dates = cells[~undated], dates[~undated]

    @cache
    def decimal_clue() -> str | None:
        others = table.sample.drop(columns=[layout.date, layout.ticker], errors="ignore")
        return shown_decimal(pd.Series(others.to_numpy().ravel())) or table.decimal_hint

    for name, owner, rows in _rows_by_asset(cells, layout):
        if settings.assets and name not in settings.assets:
            yield name, None
            continue
        own_dates = dates.iloc[rows]
        inside = in_period(own_dates, settings)
        columns = {"price": layout.prices[owner], **layout.extras[owner]}
        numbers = {
            field: parse_numbers(
                cells[column].iloc[rows][inside],
                table.label(column),
                settings.decimal,
                decimal_clue,
            )
            for field, column in columns.items()
        }
        quotes = Quotes(
            name=name,
            where=table.where,
            dates=own_dates[inside],
            numbers=pd.DataFrame(numbers),
            row_word=table.row_word,
            price_column=table.label(columns["price"]),
            dropped={**skipped, "outside the period": int((~inside).sum())},
        )
        yield name, quotes


def _count_undated(cells: pd.DataFrame, undated: pd.Series, layout: Layout) -> dict[str, int]:
    """Rows with no date may be empty, or notes. One with a price is an error, unless a footer."""
    if not undated.any():
        return {}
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
            raise CellError(
                row,
                f"cannot read '{stamp[:40]}' as a date. Fix the row, or set data.date_format "
                "(such as '%d.%m.%Y %H:%M') or data.date_column.",
            )
    return {"empty row": len(text) - len(filled), "not a row of data": len(filled)}


def _rows_by_asset(
    cells: pd.DataFrame, layout: Layout
) -> Iterator[tuple[str, str, slice | np.ndarray]]:
    """Each asset's name, its entry in the layout, and the positions of its rows."""
    if layout.ticker is None:
        yield from ((name, name, slice(None)) for name in layout.prices)
        return
    [(owner, price)] = layout.prices.items()
    tickers = _one_spelling(as_text(cells[layout.ticker]))
    for name, rows in tickers.groupby(tickers).indices.items():
        if name:
            yield name, owner, rows
        elif (priced := as_text(cells[price].iloc[rows]).map(looks_like_number)).any():
            raise CellError(
                priced.idxmax(), "a price with no ticker. Fill it in, or remove the row."
            )


def _one_spelling(tickers: pd.Series) -> pd.Series:
    """Gives a stray 'aapl' the commonest spelling of its ticker, so that its row is not lost."""
    commonest: dict[str, str] = {}
    spellings = {}
    for typed in tickers.value_counts().index:
        name = " ".join(unicodedata.normalize("NFKC", typed).split())
        spellings[typed] = commonest.setdefault(name.casefold().rstrip("."), name)
    return tickers.map(spellings)
