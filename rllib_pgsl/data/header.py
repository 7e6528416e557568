"""Where the data starts among the first rows of a file, and which rows above it name columns."""

from dataclasses import dataclass

from rllib_pgsl.data import vocabulary
from rllib_pgsl.data.dates import looks_like_date
from rllib_pgsl.data.numbers import looks_like_number
from rllib_pgsl.settings.data import DataSettings

Row = list[str]


@dataclass(frozen=True)
class Header:
    labels: Row
    tickers: Row
    height: int
    """How many rows, titles included, come before the data."""


def is_data(row: Row) -> bool:
    """A date, and a number beside it."""
    dates = [i for i, cell in enumerate(row) if looks_like_date(cell)]
    return bool(dates) and any(looks_like_number(c) for i, c in enumerate(row) if i != dates[0])


def find_header(rows: list[Row], settings: DataSettings) -> Header:
    first_data = next((i for i, row in enumerate(rows) if is_data(row)), len(rows))
    above = [i for i in range(first_data) if any(rows[i][1:])]
    if not above or not settings.header:
        blank = [""] * max(map(len, rows), default=0)
        return Header(blank, blank, height=first_data if first_data < len(rows) else 0)
    # Of equally good rows take the nearest to the data or, with no data in sight, the top one.
    nearest_first = above[::-1] if first_data < len(rows) else above
    top = max(nearest_first, key=lambda i: _likeness(rows[i], settings))
    for other in (top + 1, top - 1):
        if other in above:
            labels, tickers = _unmerged(rows[top]), _unmerged(rows[other])
            if _names_tickers(tickers, labels, lower=rows[max(top, other)]):
                return Header(labels, tickers, _past_index_name(rows, max(top, other) + 1))
    return Header(rows[top], [""] * len(rows[top]), top + 1)


def _unmerged(row: Row) -> Row:
    """A label in merged cells is stored in the first of them only."""
    filled = row[:2]
    for cell in row[2:]:
        filled.append(cell or filled[-1])
    return filled


def _likeness(row: Row, settings: DataSettings) -> tuple[bool, ...]:
    """How much a row looks like a header, the strongest sign first."""
    keys = {vocabulary.key(cell) for cell in row}
    chosen = {
        vocabulary.key(name) for name in (settings.price_column, settings.date_column) if name
    }
    return (
        not any(map(looks_like_date, row)),
        bool(keys & chosen),
        any(vocabulary.price_rank(cell) is not None for cell in row[1:]),
        bool(keys.intersection(vocabulary.DATE)),
    )


def _names_tickers(row: Row, labels: Row, lower: Row) -> bool:
    """pandas saves two levels of labels as two rows: Close, Close, ... and AAPL, MSFT, ..."""
    if len(row) != len(labels) or not all(row[1:] + lower[1:]) or any(map(looks_like_date, row)):
        return False
    repeats = len(set(labels[1:])) < len(labels[1:])
    return row != labels and (repeats or vocabulary.key(row[0]) in vocabulary.TICKER)


def _past_index_name(rows: list[Row], height: int) -> int:
    """Under two such rows, the name of the date column has a row to itself."""
    return height + (height < len(rows) and not any(rows[height][1:]))
