"""Rows and labelled columns, whatever held them: a text file, a workbook or a pandas object."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from rllib_pgsl.data.vocabulary import PRICE, key
from rllib_pgsl.errors import InputError

SAMPLE_ROWS = 200


class CellError(ValueError):
    """A row's number and its fault, for `Table.error`."""


@dataclass(frozen=True)
class Table:
    """Columns are chosen from a sample, so that only the chosen ones are ever held in memory.

    Attributes:
        where: What to call the table in a message.
        name: The asset's name, if the table itself gives none.
        labels: Each column's name, empty where it has none.
        tickers: Each column's asset, from a header of two rows. Otherwise all empty.
        sample: The first rows, as text. Columns are numbered from 0.
        read: Gives all rows of some columns, indexed by the row numbers that a user would see.
        decimal_hint: The decimal mark that the format implies, for when no number shows it.
    """

    where: str
    name: str
    labels: list[str]
    tickers: list[str]
    sample: pd.DataFrame
    read: Callable[[list[int]], pd.DataFrame]
    row_word: str = "row"
    decimal_hint: str | None = None
    warnings: tuple[str, ...] = ()

    def label(self, column: int) -> str:
        return " ".join(self.labels[column].split()) or f"column {column + 1}"

    def error(self, row: int, message: str) -> InputError:
        one_line = " ".join(message.split())  # A quoted cell may hold a line break.
        return InputError(f"{self.where}, {self.row_word} {row}: {one_line}")

    def ask(self, columns: Iterable[int], cause: str) -> InputError:
        """The error that offers some columns as the price."""
        choices = [f"{c + 1} ({self.labels[c] or self.sample[c].iloc[0]})" for c in columns]
        return InputError(
            f"{self.where}: {cause}. Set data.price_column to one of {', '.join(choices[:12])} "
            "or, if the columns are assets, list them in data.assets."
        )


def as_text(cells: pd.Series) -> pd.Series:
    return cells.astype("str").fillna("").str.strip()


def from_cells(
    cells: pd.DataFrame, labels: list[str], tickers: list[str], where: str, name: str
) -> Table:
    sample = cells.head(SAMPLE_ROWS).apply(as_text)
    return Table(where, name, labels, tickers, sample, read=lambda columns: cells[columns])


def from_pandas(data: pd.DataFrame | pd.Series, where: str, name: str) -> Table:
    """The index becomes the first columns, as it would in a file."""
    frame = data.to_frame(data.name or "") if isinstance(data, pd.Series) else data
    has_index = not isinstance(frame.index, pd.RangeIndex)
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels * has_index)]
    rows = [list(map(str, frame.columns.get_level_values(i))) for i in range(frame.columns.nlevels)]
    # Of two levels, the one that names a price holds the labels, and the other the tickers.
    rows.sort(key=lambda row: not any(key(cell) in PRICE for cell in row))
    labels, tickers, *_ = *rows, [""] * frame.shape[1]
    columns = [*levels, *(column for _, column in frame.items())]
    cells = pd.DataFrame({i: column.array for i, column in enumerate(columns)}, copy=False)
    cells.index += 1
    labels = [str(level.name or "") for level in levels] + labels
    return from_cells(cells, labels, [""] * len(levels) + tickers, where, name)
