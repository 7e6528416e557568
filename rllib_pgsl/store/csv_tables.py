"""Tables as CSV in which text stays text, for a spreadsheet and for us."""

import os
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from rllib_pgsl.data.asset import iso

_TEXT_COLUMNS = ("asset", "setting", "method", "name")
# A spreadsheet runs text that starts so as a formula, unless an apostrophe comes first.
_FORMULA = r"^([=+\-@\t\r'])"


def read_table(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        if file.read() != b"\n":
            raise ValueError("it is cut short")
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
        return pa.array(iso(pd.DatetimeIndex(column)))
    cells = pa.array(column, from_pandas=True)
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return pyarrow.compute.replace_substring_regex(cells, _FORMULA, r"'\1")
    return cells
