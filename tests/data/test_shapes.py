"""Wide, long and two-level tables, in files, folders and pandas objects."""

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.data import files, limits
from rllib_pgsl.data.asset import iso

DATES = pd.bdate_range("2024-01-15", periods=3, name="Date")
WIDE = pd.DataFrame({"NA": [10.5, 11, 11.5], "LOW": [np.nan, 20.5, 21]}, index=DATES)
LONG = WIDE.rename_axis(columns="Symbol").stack().dropna().rename("Close").reset_index()
LEVELS = pd.concat({"Open": WIDE + 1, "Close": WIDE}, axis=1, names=["Price", "Ticker"])
PRICES = {"LOW": [20.5, 21], "NA": [10.5, 11, 11.5]}
SHAPES = {
    "wide": WIDE,
    "long": LONG,
    "long with an index": LONG.set_index(["Date", "Symbol"]),
    "field above ticker": LEVELS,
    "ticker above field": LEVELS.swaplevel(axis=1),
    "joined labels": LEVELS.set_axis([f"{t}.{field}" for field, t in LEVELS.columns], axis=1),
}


def prices(assets):
    return {asset.name: asset.bars["price"].tolist() for asset in assets}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("suffix", [None, ".csv", ".csv.gz", ".zip", ".parquet", ".xlsx"])
def test_each_shape_in_each_format(load, tmp_path, shape, suffix):
    source = SHAPES[shape]
    if suffix:
        save = {".parquet": source.to_parquet, ".xlsx": source.to_excel}.get(suffix, source.to_csv)
        save(source := tmp_path / f"prices{suffix}")
    if (shape, suffix) == ("long with an index", ".xlsx"):  # Merged cells would hide the dates.
        SHAPES[shape].to_excel(source, merge_cells=False)
    assets = load(source)
    assert prices(assets) == PRICES
    assert [asset.name for asset in assets] == ["LOW", "NA"]
    assert iso(assets[0].bars.index) == ["2024-01-16", "2024-01-17"]


def test_a_series_is_named_after_itself_and_left_unchanged(load):
    series = WIDE["NA"].tz_localize("Asia/Tokyo")
    [asset] = load(series)
    assert (asset.name, iso(asset.bars.index)) == ("NA", iso(DATES))
    assert load(series.rename(None))[0].name == "asset"
    pd.testing.assert_series_equal(series, WIDE["NA"].tz_localize("Asia/Tokyo"))


def test_a_folder_holds_an_asset_in_each_file(load, tmp_path):
    WIDE["NA"].rename("Close").to_csv(tmp_path / "BRK.B.csv.gz")
    WIDE[["LOW"]].to_parquet(tmp_path / "other.parquet")
    (tmp_path / "README.txt").write_text("Prices.")
    assert prices(load(tmp_path)) == {"BRK.B": PRICES["NA"], "LOW": PRICES["LOW"]}


def test_one_asset_in_two_files_is_refused(refusal, tmp_path):
    for name in ("a.csv", "b.csv"):
        WIDE.to_csv(tmp_path / name)
    assert "b.csv hold 'NA'" in refusal(tmp_path)


def test_assets_are_chosen_by_name(load, refusal):
    assert prices(load(LONG, assets="NA")) == {"NA": PRICES["NA"]}
    assert "Did you mean 'LOW'?" in refusal(LONG, assets="low")


def test_an_asset_that_lists_too_late_is_left_out_with_a_warning(load, refusal):
    [asset] = load(WIDE, end="2024-01-16")
    assert "LOW" in asset.warnings[0]
    assert "fewer than two prices for LOW" in refusal(WIDE, end="2024-01-16", assets="LOW,NA")


def test_a_ticker_in_another_case_is_the_same_asset(load):
    assert prices(load(LONG.assign(Symbol=["na", *LONG["Symbol"][1:]]))) == PRICES


def test_extra_columns_belong_to_their_asset_or_to_all(load):
    assert load(LEVELS, extra_columns="Open")[0].bars["Open"].tolist() == [21.5, 22]
    shared = load(WIDE.assign(vix=[1, 2, 3]), extra_columns="vix")
    assert [asset.bars["vix"].tolist() for asset in shared] == [[2, 3], [1, 2, 3]]


def test_settings_override_each_guess(load):
    text = "Date:When:Who:Close:Mine\n2000-01-01:15x01x24:A:1:10\n2000-01-02:16x01x24:A:1:11\n"
    columns = {"date_column": "When", "ticker_column": "who", "price_column": 5}
    [asset] = load(text, separator=":", date_format="%dx%mx%y", bars_per_year=7, **columns)
    assert prices([asset]) == {"A": [10, 11]}
    assert (iso(asset.bars.index), asset.bars_per_year) == (["2024-01-15", "2024-01-16"], 7)


def test_without_a_header_only_a_lone_number_is_the_price(load, refusal):
    assert prices(load("2024-01-15,10\n2024-01-16,11\n")) == {"prices": [10, 11]}
    text = "2024-01-15,9,10\n2024-01-16,10,11\n"
    assert "no header line" in refusal(text) and "data.price_column" in refusal(text)
    assert prices(load(text, price_column=3)) == {"prices": [10, 11]}
    assert prices(load(f"Close,of,day\n{text}", header=False, price_column=3))["prices"] == [10, 11]


def test_a_workbook_with_two_sheets_of_data_needs_one_chosen(load, refusal, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for name in WIDE:
            WIDE[[name]].to_excel(book, sheet_name=name, startrow=2, na_rep="n/a")
    assert "data.sheet" in refusal(path)
    assert prices(load(path, sheet="LOW")) == {"LOW": PRICES["LOW"]}


def test_another_encoding_is_a_setting(load, refusal, tmp_path):
    path = tmp_path / "prices.txt"
    WIDE.to_csv(path, encoding="utf-16", sep="\t")
    assert "data.encoding" in refusal(path)
    assert prices(load(path, encoding="utf-16")) == PRICES


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"\n\n", "only one column"),
        ("a.csv", b"Date,Close\n", "no rows of data"),
        ("a.csv", b"Date,Close\n2024-01-15,10\n", "fewer than two prices"),
        ("a.csv", b"Open,Close\n1,2\n3,4\n", "no column of dates"),
        ("a.csv", b"Date,Note\n2024-01-15,up\n2024-01-16,down\n", "no column of prices"),
        ("a.csv", bytes(range(256)), "not text"),
        ("a.csv", b"\0" * 100, "only one column"),
        ("a.csv.gz", b"plain", "cannot be read"),
        ("a.zip", b"plain", "cannot be read"),
        ("a.parquet", b"plain", "cannot be read"),
        ("a.xlsx", b"plain", "cannot be read"),
        ("a.pkl", b"plain", "Save it as CSV"),
    ],
)
def test_a_file_without_prices_gets_one_line(refusal, tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    assert complaint in refusal(tmp_path / name) and name in refusal(tmp_path / name)


def test_a_source_that_is_not_there(refusal, tmp_path):
    assert "no price files" in refusal(tmp_path)
    (tmp_path / "prices.csv").touch()
    assert "Did you mean" in refusal(tmp_path / "price.csv")
    assert "Did you mean 'nasdaq'?" in refusal("sample:nasdac")
    assert "no rows of data" in refusal(pd.DataFrame())
    assert "pandas object" in refusal([1, 2, 3])


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_too_many_bars_are_refused(refusal, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_BARS", 2)
    (LONG.to_parquet if "parquet" in name else LONG.to_csv)(tmp_path / name)
    assert "more than 2 bars" in refusal(tmp_path / name)


def test_line_numbers_hold_across_chunks(refusal, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CELLS", 100)
    rows = [f"{day},10\n" for day in iso(pd.date_range("2020", periods=300))]
    rows[250] = rows[250].replace(",10", ",1,010.5")
    assert "line 252: more cells" in refusal("Date,Close\n" + "".join(rows))


@pytest.mark.parametrize("name", ["nasdaq", "sp500"])
def test_samples(load, name):
    [asset] = load(f"sample:{name}", extra_columns="Volume")
    assert (asset.name, len(asset.bars), asset.bars_per_year) == (name, 5031, 252)
    assert iso(asset.bars.index[[0, -1]]) == ["1999-01-04", "2018-12-31"]
