"""Tables as CSV in which text stays text, for a spreadsheet and for us."""

import os
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from rllib_pgsl.data.asset import iso

_TEXT_COLUMNS = ("asset", "setting", "method", "name", "feature")
_BY_CELL = ("returns", "decisions")
"""These may have millions of rows, which Arrow reads faster, and to the last bit."""
# A spreadsheet runs text that starts so as a formula, unless an apostrophe comes first.
_FORMULA = r"^([=+\-@\t\r'])"


def read_table(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        if file.read() != b"\n":
            raise ValueError("it is cut short")
    if path.stem in _BY_CELL:
        types = {"date": pa.timestamp("us"), "asset": pa.string()}
        parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
        cells = pyarrow.csv.ConvertOptions(column_types=types)
        in_turn = pyarrow.csv.ReadOptions(use_threads=False)  # Threads would hold the whole file.
        table = pyarrow.csv.read_csv(path, in_turn, parsing, cells).to_pandas(
            split_blocks=True, self_destruct=True
        )
    else:
        text = dict.fromkeys(_TEXT_COLUMNS, "str")
        table = pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])
    for column in table.select_dtypes("str"):
        table[column] = table[column].str.removeprefix("'")
    if "date" in table:
        table["date"] = pd.to_datetime(table["date"], format="ISO8601")
    return table


def write_table(table: pd.DataFrame, file: BinaryIO) -> None:
    columns = {str(label): _cells(column) for label, column in table.items()}
    pyarrow.csv.write_csv(pa.table(columns), file, pyarrow.csv.WriteOptions(quoting_header="none"))


def _cells(column: pd.Series) -> pa.Array:
    if pd.api.types.is_datetime64_dtype(column):
        codes, dates = column.factorize(use_na_sentinel=False)
        return pa.array(iso(dates), pa.string()).take(codes)
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = _cells(column.cat.categories.to_series())
        return names.take(pa.array(column.cat.codes.to_numpy(), mask=column.isna().to_numpy()))
    cells = pa.array(column, from_pandas=True)
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return pyarrow.compute.replace_substring_regex(cells, _FORMULA, r"'\1")
    return cells
