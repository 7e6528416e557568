"""Sentences and tables. Users' text is never read as markup."""

from collections.abc import Iterable, Sequence
from math import isnan
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def sharpe_cell(value: float, sign: str = "") -> str:
    return "" if isnan(value) else f"{value:{sign}z.2f}"


def percent_cell(value: float) -> str:
    return "" if isnan(value) else f"{value:z,.1%}"


def interval_cell(low: float, high: float) -> str:
    return "" if isnan(low) else f"{low:+z.2f} to {high:+z.2f}"


def show_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:,.10g}" if isinstance(cell, int | float) else cell for cell in row))
    say(table, soft_wrap=False)


def say(shown: str | Table, **options: Any) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200  # A log or a pipe has no edge to fold at.
    console.print(shown, **options)
