"""Opens text files, workbooks and Parquet files as tables."""

import csv
import lzma
import re
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet

from rllib_pgsl.data.header import Row, find_header, is_data
from rllib_pgsl.data.limits import check_bars, check_bytes
from rllib_pgsl.data.table import SAMPLE_ROWS, Table, as_text, from_cells, from_pandas
from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.settings.data import DataSettings

TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat")
WORKBOOK = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
UNSUPPORTED = (".xls", ".ods", ".json", ".pkl", ".pickle", ".feather", ".h5", ".zst")
SEPARATORS = "\t;|,"
CHUNK_CELLS = 2_000_000
# What pandas and the libraries under it raise on a damaged file.
DAMAGED = (
    *(OSError, ValueError, EOFError, KeyError, SyntaxError, csv.Error, pyarrow.ArrowException),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, tarfile.TarError),
)


def find(path: Path) -> list[Path]:
    """A file, or a folder's price files: not hidden ones, Excel's lock files or a README."""
    with _reading(path):
        if path.is_file():
            return [path]
        if not path.is_dir():
            raise InputError(f"{path}: no such file or folder. {_way_on(path)}")
        found = sorted(filter(_is_price_file, path.iterdir()))
    if not found:
        raise InputError(f"{path}: no price files in this folder. Add CSV, Parquet or xlsx ones.")
    return found


def _is_price_file(path: Path) -> bool:
    return (
        path.suffix.lower() in TEXT + WORKBOOK + PARQUET + COMPRESSED
        and not path.name.lower().startswith((".", "~$", "readme", "license"))
        and path.is_file()
    )


def _way_on(missing: Path) -> str:
    neighbours = [path.name for path in missing.parent.glob("*")]
    if nearest := get_close_matches(missing.name, neighbours, n=1, cutoff=0.8):
        return f"Did you mean '{missing.with_name(nearest[0])}'?"
    return "Give a file, a folder, yahoo:TICKER, sample:nasdaq or synthetic:planted."


def open_table(path: Path, settings: DataSettings) -> Table:
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise InputError(f"{path}: cannot read {suffix} files. Save it as CSV, Parquet or xlsx.")
    with _reading(path):
        size = path.stat().st_size
        if size == 0:
            raise InputError(f"{path}: the file is empty. It needs a date and a price on each row.")
        check_bytes(size, str(path))
        if suffix in PARQUET:
            check_bars(pyarrow.parquet.read_metadata(path).num_rows, str(path))
            return from_pandas(pd.read_parquet(path), str(path), _stem(path))
        return _workbook(path, settings) if suffix in WORKBOOK else _text(path, size, settings)


def _stem(path: Path) -> str:
    """BRK.B.csv.gz holds BRK.B."""
    for suffixes in (COMPRESSED, TEXT + WORKBOOK + PARQUET):
        if path.suffix.lower() in suffixes:
            path = path.with_suffix("")
    return path.name


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path}: not text in the expected encoding. Save it as UTF-8 CSV, or set "
            "data.encoding (such as cp1252 or utf-16)."
        ) from None
    except PermissionError:
        raise InputError(f"{path}: permission denied. Allow reading it, or copy it.") from None
    except DAMAGED as error:
        if ragged := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(path, int(ragged[1])) from None
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: cannot be read ({reason}). Export it again.") from None


def _too_many_cells(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: more cells than there are columns. Put quotes around any value "
        "that holds the separator, or set data.separator."
    )


def _text(path: Path, size: int, settings: DataSettings) -> Table:
    options: dict[str, Any] = {
        "encoding": "utf-8-sig" if settings.encoding == "utf-8" else settings.encoding,
        "header": None,
        "index_col": False,
        "skip_blank_lines": False,  # Keeps rows in step with line numbers.
        "keep_default_na": False,  # NA is a ticker.
    }
    lines = _first_lines(path, options)
    check_bars(size // max(len(line.encode()) + 1 for line in lines), str(path))
    separator = settings.separator or max(SEPARATORS, key=partial(_separator_score, lines))
    rows = _split(lines, separator)
    if not any(len(row) > 1 for row in rows):
        raise InputError(
            f"{path}: found only one column, where a date and a price are needed. "
            "If there are more, set data.separator."
        )
    header = find_header(rows, settings)
    width = len(header.labels)
    body = [(row + [""] * width)[:width] for row in rows[header.height :] if any(row)]
    options |= {"sep": separator, "skiprows": header.height}
    # Those who write 1.234 for a thousand separate their cells otherwise, or put them in quotes.
    plain = separator == "," and not any('"' in line for line in lines[header.height :])
    return Table(
        where=str(path),
        name=_stem(path),
        labels=header.labels,
        tickers=header.tickers,
        sample=pd.DataFrame(body, columns=range(width), dtype="str"),
        read=partial(_read_columns, path, options, width, max(map(len, rows))),
        row_word="line",
        decimal_hint="." if plain else None,
    )


def _first_lines(path: Path, options: dict[str, Any]) -> list[str]:
    whole_lines = {"sep": "\x1f", "quoting": csv.QUOTE_NONE, "names": [0]}
    with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        lines = pd.read_csv(path, nrows=SAMPLE_ROWS, dtype="str", **whole_lines, **options)[0]
    return [f"{line}\n" for line in lines.fillna("")] or ["\n"]


def _split(lines: list[str], separator: str) -> list[Row]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[" ".join(cell.split()) for cell in row] for row in rows]


def _separator_score(lines: list[str], separator: str) -> tuple[int, int]:
    rows = _split(lines, separator)
    return sum(map(is_data, rows)), sum(len(row) > 1 for row in rows)


def _read_columns(
    path: Path, options: dict[str, Any], width: int, widest: int, columns: list[int]
) -> pd.DataFrame:
    """Some columns as text, a chunk at a time.

    pandas' `usecols` would hide a row with too many cells, such as one with 1,234.5 unquoted.
    So every column is parsed, with a spare one to catch what spills over.
    """
    spare = list(range(width, widest + 1))
    chunks, first_line = [], options["skiprows"] + 1
    with _reading(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        reader = pd.read_csv(
            path,
            names=range(widest + 1),
            dtype=dict.fromkeys(columns, "str") | dict.fromkeys(spare, "category"),
            na_values=[""],
            skipinitialspace=True,
            low_memory=False,
            chunksize=max(1, CHUNK_CELLS // widest),
            **options,
        )
        with reader:
            for chunk in reader:
                chunk.index = pd.RangeIndex(first_line, first_line + len(chunk))
                first_line += len(chunk)
                check_bars(first_line, str(path))
                for line, cells in chunk[chunk[spare].notna().any(axis=1)].iterrows():
                    if is_data(as_text(cells).tolist()):
                        raise _too_many_cells(path, line)
                chunks.append(chunk[columns])
    return pd.concat(chunks)


def _workbook(path: Path, settings: DataSettings) -> Table:
    options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": [""]}
    # openpyxl warns of styles and extensions, which prices do not need.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        tops = {
            sheet: book.parse(sheet, nrows=SAMPLE_ROWS, **options).apply(as_text).values.tolist()
            for sheet in book.sheet_names
        }
        sheet = _choose_sheet(tops, path, settings)
        cells = book.parse(sheet, **options)
    header = find_header(tops[sheet], settings)
    cells.index += 1
    cells = cells.iloc[header.height :, : len(header.labels)].infer_objects()
    return from_cells(cells, header.labels, header.tickers, str(path), _stem(path))


def _choose_sheet(tops: dict[str, list[Row]], path: Path, settings: DataSettings) -> str:
    if settings.sheet is not None:
        if settings.sheet not in tops:
            hint = did_you_mean(settings.sheet, tops)
            raise InputError(f"{path}: no sheet '{settings.sheet}' (data.sheet). {hint}")
        return settings.sheet
    filled = [sheet for sheet, rows in tops.items() if any(map(is_data, rows))]
    if len(filled) > 1:
        raise InputError(f"{path}: several sheets hold data ({', '.join(filled)}). Set data.sheet.")
    return (filled or list(tops))[0]
