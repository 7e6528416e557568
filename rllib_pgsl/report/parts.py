"""What a page is made of. Every string here is plain text, and the template escapes it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

MOST_ROWS = 30
MISSING = "\N{EN DASH}"

Spec = dict[str, Any]


@dataclass(frozen=True)
class Key:
    """An entry of a legend. Legends are HTML because plotly's do not wrap on a phone."""

    label: str
    colour: str
    dash: str = "solid"


@dataclass(frozen=True)
class Chart:
    title: str
    traces: list[Spec]
    layout: Spec
    height: int = 260


@dataclass(frozen=True)
class Figure:
    """Charts side by side, as far as the screen allows, under one legend."""

    charts: list[Chart]
    legend: list[Key] = field(default_factory=list)
    caption: str = ""


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]
    caption: str = ""


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    meaning: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)


Columns = dict[str, tuple[str, Callable[[Any], str]]]
"""For each column of a frame that is shown: its heading, and how to write a value."""


def tabulate(frame: pd.DataFrame, columns: Columns, source: str, caption: str = "") -> Table:
    """The first rows of a frame, without the columns that it lacks or leaves empty."""
    first = frame.head(MOST_ROWS)
    shown = {name: how for name, how in columns.items() if name in first and first[name].count()}
    rows = [
        [write(record[name]) for name, (_, write) in shown.items()]
        for record in first.to_dict("records")
    ]
    if len(frame) > MOST_ROWS:
        caption += f" The first {MOST_ROWS} of {len(frame):,} rows; {source}.csv has them all."
    return Table([heading for heading, _ in shown.values()], rows, caption.strip())


def number(value: Any, spec: str = "z,.2f") -> str:
    """A figure as text. A word that stands in for one, such as "diverged", is kept."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return MISSING
    return format(value, spec if abs(value) < 1e12 else ".1e").replace("-", "\N{MINUS SIGN}")


signed, whole = partial(number, spec="+z.2f"), partial(number, spec="z,.0f")
percent = partial(number, spec="z,.1%")


def text(value: Any) -> str:
    return MISSING if pd.isna(value) else str(value)


def yes_or_no(value: Any) -> str:
    return MISSING if pd.isna(value) else "yes" if value else "no"


def day(value: Any) -> str:
    return text(value)[:10]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
