"""Where the data starts among the first rows of a file, and which rows above it name columns."""

from rllib_pgsl.data import vocabulary
from rllib_pgsl.data.dates import looks_like_date
from rllib_pgsl.data.numbers import looks_like_number
from rllib_pgsl.settings.data import DataSettings

Row = list[str]


def is_data(row: Row, date_format: str | None = None) -> bool:
    """A date, and a number beside it."""
    dates = [i for i, cell in enumerate(row) if looks_like_date(cell, date_format)]
    return bool(dates) and any(looks_like_number(c) for i, c in enumerate(row) if i != dates[0])


def find_header(rows: list[Row], settings: DataSettings) -> tuple[Row, Row, int]:
    """Each column's label and ticker, and how many rows, titles included, precede the data."""
    data = (i for i, row in enumerate(rows) if is_data(row, settings.date_format))
    first_data = next(data, len(rows))
    above = [i for i in range(first_data) if any(rows[i][1:])]
    if not above or not settings.header:
        blank = [""] * max(map(len, rows), default=0)
        return blank, blank, first_data if first_data < len(rows) else 0
    # Of equally good rows take the nearest to the data or, with no data in sight, the top one.
    nearest_first = above[::-1] if first_data < len(rows) else above
    numbers = min(2, sum(map(looks_like_number, rows[min(first_data, len(rows) - 1)][1:])))
    top = max(nearest_first, key=lambda i: _likeness(rows[i], numbers, settings))
    for other in [i for i in (top + 1, top - 1) if i in above]:
        labels, tickers = _unmerged(rows[top]), _unmerged(rows[other])
        end = max(top, other) + 1
        if _names_tickers(tickers, labels, lower=rows[end - 1]):
            # Under two such rows, the name of the date column has a row to itself.
            return labels, tickers, end + (end < len(rows) and not any(rows[end][1:]))
    return rows[top], [""] * len(rows[top]), top + 1


def _unmerged(row: Row) -> Row:
    """A label in merged cells is stored in the first of them only."""
    filled = row[:2]
    for cell in row[2:]:
        filled.append(cell or filled[-1])
    return filled


def _likeness(row: Row, numbers: int, settings: DataSettings) -> tuple[bool, ...]:
    """How much a row looks like a header, the strongest sign first."""
    keys = {vocabulary.key(cell) for cell in row}
    chosen = [settings.price_column, settings.date_column]
    return (
        not any(map(looks_like_date, row)),
        sum(map(bool, row[1:])) >= numbers,  # A title with a comma names too few columns.
        any(vocabulary.key(name) in keys for name in chosen if name),
        any(vocabulary.key(cell) in vocabulary.PRICE for cell in row[1:]),
        bool(keys.intersection(vocabulary.DATE)),
    )


def _names_tickers(row: Row, labels: Row, lower: Row) -> bool:
    """pandas saves two levels of labels as two rows: Close, Close, ... and AAPL, MSFT, ..."""
    if len(row) != len(labels) or not all(row[1:] + lower[1:]) or any(map(looks_like_date, row)):
        return False
    repeats = len(set(labels[1:])) < len(labels[1:])
    return row != labels and (repeats or vocabulary.key(row[0]) in vocabulary.TICKER)
