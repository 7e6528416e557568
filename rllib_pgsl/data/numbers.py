"""Numbers as people write them: $1,234.50, 1.234,50 €, 65.59K, (3.2), null."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow

from rllib_pgsl.data.table import CellError, as_text

MISSING = ("", "null", "nan", "na", "n/a", "#n/a", "#n/a n/a", "none", "nd", "-", "--", ".", "—")
SCALES = {"%": 1e-2, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₿]|^(?:[A-Z]{3} |kr|Rs\.?)|(?:[A-Z]{3}|zł|kr)$"
_DECORATION = f"[ '\u2019\u00a0\u202f\u2009]|{_CURRENCY}"
_NUMBER = re.compile(r"[-+(\u2212]?[\d.,]*\d[.,]?(?:[eE][-+]?\d+)?[)%kKMB]?")
_THOUSANDS = {".": ",", ",": "."}
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def looks_like_number(cell: str) -> bool:
    return _NUMBER.fullmatch(re.sub(_DECORATION, "", cell)) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def shown_decimal(cells: pd.Series) -> str | None:
    """The decimal mark of most of the cells that can be read in only one way."""
    return _vote(_bare(as_text(cells))[0])


def parse_numbers(
    cells: pd.Series, label: str, decimal: str | None, clue: Callable[[], str | None]
) -> pd.Series:
    """Floats, with NaN where a cell says that it has no value.

    Args:
        decimal: The user's decimal mark, if any.
        clue: Gives the mark that the rest of the table shows, for when these cells do not.
    """
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype("float64")
    if cells.dtype == object:  # A workbook's column may mix true numbers with text.
        is_text = cells.map(lambda cell: not isinstance(cell, int | float)).astype(bool)
        from_text = parse_numbers(as_text(cells[is_text]), label, decimal, clue)
        return cells.mask(is_text).astype("float64").fillna(from_text)
    if decimal != "," and (plain := _plain(cells.astype("str"))) is not None:
        return plain
    text = as_text(cells)
    text = text[~text.str.lower().isin(MISSING)]
    if decimal != "," and (plain := _plain(text)) is not None:
        return plain.reindex(cells.index)
    bare, scale = _bare(text)
    decimal = decimal or _vote(bare) or clue()
    if not decimal and (unclear := bare.str.fullmatch(_EITHER_WAY)).any():
        row = unclear.idxmax()
        cause = f"'{bare[row]}' under '{label}' is ambiguous: its mark may be for thousands"
        raise CellError(row, f"{cause}. Set data.decimal to '.' or ','.")
    decimal = decimal or "."
    for row, cell in text[~bare.str.fullmatch(_grammar(decimal))].items():
        cause = f"'{cell[:40]}' under '{label}' is not a number with the decimal mark '{decimal}'"
        raise CellError(row, f"{cause}. Fix the cell, empty it, or set data.decimal.")
    bare = bare.str.replace(_THOUSANDS[decimal], "").str.replace(decimal, ".")
    return (_floats(bare) * scale).reindex(cells.index)


def _plain(text: pd.Series) -> pd.Series | None:
    """The quick way, for numbers as a program writes them. None if any is not, or may not be."""
    with suppress(ValueError):
        numbers = _floats(text)
        pointed = text[text.str.contains(".", regex=False)].head(100).tolist()
        if not pointed or not all(re.fullmatch(_EITHER_WAY, cell) for cell in pointed):
            return numbers
    return None


def _floats(text: pd.Series) -> pd.Series:
    return pd.Series(np.array(pyarrow.array(text.array).cast(pyarrow.float64())), text.index)


def _bare(text: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Each cell's sign, digits and marks, and the factor that its suffix stands for."""
    bare = text.str.replace(_DECORATION, "", regex=True).str.replace("\u2212", "-")
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    scale = np.ones(len(bare))
    for suffix, factor in SCALES.items():
        scale[bare.str.endswith(suffix).to_numpy()] = factor
    return bare.str.replace(f"[{''.join(SCALES)}]$", "", regex=True), scale


def _grammar(decimal: str) -> str:
    point, group = re.escape(decimal), re.escape(_THOUSANDS[decimal])
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"  # 1,00,000 is Indian.
    number = rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    return number.replace(r"\d", "[0-9]")  # Other scripts' digits cannot be cast to float.


def _vote(bare: pd.Series) -> str | None:
    point, comma = (int(bare.str.fullmatch(_grammar(mark)).sum()) for mark in ".,")
    return None if point == comma else "." if point > comma else ","
