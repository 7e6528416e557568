"""Opens text files, workbooks and Parquet files as tables."""

import codecs
import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.csv
import pyarrow.parquet

from rllib_pgsl.data.header import Row, find_header, is_data
from rllib_pgsl.data.limits import MAX_FILE_BYTES, check_bars
from rllib_pgsl.data.table import SAMPLE_ROWS, Table, as_text, from_cells, from_pandas
from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.settings.data import DataSettings

WORKBOOK = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
FORMATS = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", *WORKBOOK, *PARQUET)
NOT_PRICES = (".", "~$", "readme", "license")
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
UNSUPPORTED = (".xls", ".ods", ".json", ".pkl", ".pickle", ".feather", ".h5", ".zst")
SEPARATORS = "\t;|,"
CHUNK_CELLS = 2_000_000


def find(path: Path) -> list[Path]:
    """A file, or a folder's price files: not hidden ones, Excel's lock files or a README."""
    with _reading(path):
        if path.is_file():
            return [path]
        if not path.is_dir():
            way_on = "Give a file, a folder, yahoo:TICKER, sample:nasdaq or synthetic:planted."
            neighbours = [each.name for each in path.parent.glob("*")]
            for nearest in get_close_matches(path.name, neighbours, n=1, cutoff=0.8):
                way_on = f"Did you mean '{path.with_name(nearest)}'?"
            raise InputError(f"{path}: no such file or folder. {way_on}")
        known = (f for f in path.iterdir() if f.suffix.lower() in FORMATS + COMPRESSED)
        found = [f for f in known if f.is_file() and not f.name.lower().startswith(NOT_PRICES)]
    if not found:
        raise InputError(f"{path}: no price files in this folder. Add CSV, Parquet or xlsx ones.")
    return sorted(found)


def open_table(path: Path, settings: DataSettings) -> Table:
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise InputError(f"{path}: cannot read {suffix} files. Save it as CSV, Parquet or xlsx.")
    with _reading(path):
        size = path.stat().st_size
        if size == 0:
            raise InputError(f"{path}: the file is empty. It needs a date and a price on each row.")
        if size > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES / 2**30:g} GiB, which is the limit for a file"
            raise InputError(f"{path}: more than {limit}. Remove some columns or years.")
        if suffix in PARQUET:
            check_bars(pyarrow.parquet.read_metadata(path).num_rows, str(path))
            return from_pandas(pd.read_parquet(path), str(path), _stem(path))
        return _workbook(path, settings) if suffix in WORKBOOK else _text(path, size, settings)


def open_undated(path: Path) -> Table:
    """A small table with no dates, whose first filled row names its columns."""
    suffix, options = path.suffix.lower(), {"keep_default_na": False, "header": None}
    if find(path) != [path] or suffix in UNSUPPORTED + COMPRESSED:
        raise InputError(f"{path}: give one uncompressed file, saved as CSV, Parquet or xlsx.")
    if suffix in PARQUET:
        return open_table(path, DataSettings())
    decimal = None
    with _reading(path):
        if suffix in WORKBOOK:
            sheets = pd.read_excel(path, None, engine="openpyxl", dtype=object, **options)
            cells, *others = [each for each in sheets.values() if len(each)] or [pd.DataFrame()]
            if others:
                raise InputError(f"{path}: several sheets hold data. Save the table by itself.")
        else:
            lines = _decoded(path.read_bytes()).splitlines(keepends=True)
            separator = max(SEPARATORS, key=next(filter(str.strip, lines), "").count)
            cells = pd.DataFrame(_split(lines, separator), dtype="str")
            decimal = "." if separator == "," else None
    cells.index += 1
    filled = [row for row, line in cells.iterrows() if as_text(line).any()]
    if len(filled) < 2:
        raise InputError(f"{path}: no rows of data. Put them under a line that names the columns.")
    labels, cells = as_text(cells.loc[filled[0]]).tolist(), cells.loc[filled[1:]]
    table = from_cells(cells, labels, [""] * len(labels), str(path), _stem(path))
    return replace(table, row_word="row" if suffix in WORKBOOK else "line", decimal_hint=decimal)


def _decoded(content: bytes) -> str:
    """Text in one of the encodings in which Excel saves it."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        return content.decode("cp1252", errors="replace")


def _stem(path: Path) -> str:
    """BRK.B.csv.gz holds BRK.B."""
    for suffixes in (COMPRESSED, FORMATS):
        if path.suffix.lower() in suffixes:
            path = path.with_suffix("")
    return path.name


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of ragged lines, and a workbook's styles.
            yield
    except InputError:
        raise
    except UnicodeError:
        way_on = "Save it as UTF-8 CSV, or set data.encoding (such as cp1252 or utf-16)"
        raise InputError(f"{path}: not text in the expected encoding. {way_on}.") from None
    except PermissionError:
        raise InputError(f"{path}: permission denied. Allow reading it, or copy it.") from None
    except Exception as error:  # Each library under pandas has its own for a damaged file.
        if ragged := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(path, int(ragged[1])) from None
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: cannot be read ({reason}). Export it again.") from None


def _too_many_cells(path: Path, line: int) -> InputError:
    way_on = "Put quotes around any value that holds the separator, or set data.separator"
    return InputError(f"{path}, line {line}: more cells than there are columns. {way_on}.")


def _text(path: Path, size: int, settings: DataSettings) -> Table:
    options: dict[str, Any] = {
        "encoding": "utf-8-sig" if settings.encoding == "utf-8" else settings.encoding,
        "header": None,
        "index_col": False,
        "skip_blank_lines": False,  # Keeps rows in step with line numbers.
        "keep_default_na": False,  # NA is a ticker.
    }
    whole_lines = {"sep": "\x1f", "quoting": csv.QUOTE_NONE, "names": [0], "dtype": "str"}
    top = pd.read_csv(path, nrows=SAMPLE_ROWS, **whole_lines, **options)[0]
    lines = [f"{line}\n" for line in top.fillna("")] or ["\n"]
    check_bars(size // max(len(line.encode()) + 1 for line in lines), str(path))
    separator = settings.separator or max(SEPARATORS, key=partial(_separator_score, lines))
    rows = _split(lines, separator)
    if not any(len(row) > 1 for row in rows):
        way_on = "It needs a date and a price. If there are more, set data.separator"
        raise InputError(f"{path}: found only one column. {way_on}.")
    labels, tickers, height = find_header(rows, settings)
    width = len(labels)
    body = [(row + [""] * width)[:width] for row in rows[height:] if any(row)]
    sample = pd.DataFrame(body, columns=range(width), dtype="str")
    options |= {"sep": separator, "skiprows": height}
    spare = range(width, max(map(len, rows)) + 1)
    plain = settings.encoding == "utf-8" and path.suffix.lower() not in COMPRESSED
    plain &= not any('"' in line or f"{separator} " in line for line in lines)

    def read(columns: list[int]) -> pd.DataFrame:
        if plain:
            with _reading(path), suppress(pyarrow.ArrowInvalid):
                return _read_regular(path, options, width, columns)
        return _read_columns(path, options, settings.date_format, spare, columns)

    # Those who write 1.234 for a thousand separate their cells otherwise, or put them in quotes.
    decimal = "." if separator == "," and not any('"' in line for line in lines[height:]) else None
    return Table(str(path), _stem(path), labels, tickers, sample, read, "line", decimal)


def _split(lines: list[str], separator: str) -> list[Row]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[" ".join(cell.split()) for cell in row] for row in rows]


def _separator_score(lines: list[str], separator: str) -> tuple[int, int]:
    rows = _split(lines, separator)
    return sum(map(is_data, rows)), sum(len(row) > 1 for row in rows)


def _read_columns(
    path: Path, options: dict, date_format: str | None, spare: range, columns: list[int]
) -> pd.DataFrame:
    """Some columns as text, a chunk at a time.

    pandas' `usecols` would hide a row with too many cells, such as one with 1,234.5 unquoted.
    So every column is parsed, with a spare one to catch what spills over.
    """
    chunks, first_line, size = [], options["skiprows"] + 1, CHUNK_CELLS // spare.stop + 1
    types = dict.fromkeys(columns, "str") | dict.fromkeys(spare, "category")
    options = options | {"names": range(spare.stop), "dtype": types, "na_values": [""]}
    options |= {"skipinitialspace": True, "low_memory": False, "chunksize": size}
    with _reading(path), pd.read_csv(path, **options) as reader:
        for chunk in reader:
            chunk.index = pd.RangeIndex(first_line, first_line + len(chunk))
            first_line += len(chunk)
            check_bars(first_line, str(path))
            for line, cells in chunk[chunk[[*spare]].notna().any(axis=1)].iterrows():
                if is_data(as_text(cells).tolist(), date_format):
                    raise _too_many_cells(path, line)
            chunks.append(chunk[columns])
    cells = pd.concat(chunks)
    for column in columns if len(chunks) > 1 else ():  # Or Arrow joins them for each asset's rows.
        pieces = pyarrow.chunked_array(cells[column])
        cells[column] = pd.array(pieces.combine_chunks(), "str")
    return cells


def _read_regular(path: Path, options: dict, width: int, columns: list[int]) -> pd.DataFrame:
    """As `_read_columns`, and faster, but an `ArrowInvalid` unless every row has `width` cells."""
    names = [str(column) for column in range(width)]
    wanted, skipped = [names[column] for column in columns], options["skiprows"]
    block = max(2**22, 2**14 * width)  # Each block costs a call for every column.
    cells = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=block, skip_rows=skipped, column_names=names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=options["sep"], newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pyarrow.large_string()),
            include_columns=wanted,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    check_bars(len(cells), str(path))
    lines = pd.RangeIndex(skipped + 1, skipped + 1 + len(cells))
    return cells.combine_chunks().to_pandas().set_axis(columns, axis=1).set_axis(lines)


def _workbook(path: Path, settings: DataSettings) -> Table:
    options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": [""]}
    with pd.ExcelFile(path, engine="openpyxl") as book:
        tops = {
            sheet: book.parse(sheet, nrows=SAMPLE_ROWS, **options).apply(as_text).values.tolist()
            for sheet in book.sheet_names
        }
        filled = [sheet for sheet, rows in tops.items() if any(map(is_data, rows))] or [*tops][:1]
        sheet, *others = [settings.sheet] if settings.sheet else filled
        if others:
            raise InputError(f"{path}: sheets {', '.join(filled)} all hold data. Set data.sheet.")
        if sheet not in tops:
            hint = did_you_mean(sheet, tops)
            raise InputError(f"{path}: no sheet '{sheet}' (data.sheet). {hint}")
        cells = book.parse(sheet, **options)
    labels, tickers, height = find_header(tops[sheet], settings)
    cells = cells.set_axis(cells.index + 1).iloc[height:, : len(labels)].infer_objects()
    return from_cells(cells, labels, tickers, str(path), _stem(path))
