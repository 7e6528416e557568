"""However dates, numbers and rows are written, the reading is that of a clean file."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rllib_pgsl.data.asset import iso

DATES = (
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d-%b-%Y", "%b %d, %Y"),
    *("%A, %B %d, %Y", "%m/%d/%y", "%d-%b-%y", "%Y/%m/%d 16:00", "%Y-%m-%dT00:00:00+09:00"),
)
NUMBERS = (
    lambda x: f"{x:.2f}",
    lambda x: f"${x:,.2f}",
    lambda x: f"{x:.2f}".replace(".", ","),
    lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda x: f"CHF {x:,.2f}".replace(",", "'"),
    lambda x: f"{x:,.2f}".translate(str.maketrans(",.", "\u00a0,")),
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    first=st.dates(pd.Timestamp("1975").date(), pd.Timestamp("2024").date()),
    cents=st.lists(st.integers(90_000, 110_000), min_size=25, max_size=25, unique=True),
    date=st.sampled_from(DATES),
    number=st.sampled_from(NUMBERS),
    separator=st.sampled_from(",;\t|"),
    top=st.sampled_from(["", "\ufeff", "Prices, as of 2024-01-05\n\n", "sep=;\n"]),
    bottom=st.sampled_from(["", "\n\n", "Source: a vendor\n"]),
    case=st.sampled_from([str, str.upper, str.lower]),
    order=st.sampled_from([1, -1]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_any_spelling_gives_the_same_bars(
    load, first, cents, date, number, separator, top, bottom, case, order, newline
):
    dates, prices = pd.bdate_range(first, periods=25), [c / 100 for c in cents]
    columns = {"Date": dates.strftime(date), "Adj Close": [*map(number, prices)], "Close": 1}
    rows = pd.DataFrame(columns).iloc[::order]
    text = rows.rename(columns=case).to_csv(index=False, sep=separator, lineterminator="\n")
    [asset] = load((top + text + bottom).replace("\n", newline))
    assert iso(asset.bars.index) == iso(dates)
    assert asset.bars["price"].tolist() == prices


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2024-01-15 09:30", "2024-01-15 13:05"),
        ("2024-01-15 09-30", "2024-01-15 13-05"),
        ("2024-01-15T09:30:00.000Z", "2024-01-15T13:05:00.000Z"),
        ("2024-01-15 09:30:00-05:00", "2024-01-15 13:05:00-05:00"),
        ("1/15/2024 9:30 AM", "1/15/2024 1:05 PM"),
        ("15.01.2024 09:30:00.000 GMT+0100", "15.01.2024 13:05:00.000 GMT+0100"),
        ("20240115 093000", "20240115 130500"),
        ("202401150930", "202401151305"),
        ("1705311000", "1705323900"),
        ("1705311000000", "1705323900000"),
        ("45306.39583333", "45306.54513889"),  # Excel counts days from 1899-12-30.
    ],
)
def test_times_of_day(load, first, second):
    [asset] = load(f"Time,Close\n{first},10\n{second},11\n")
    assert iso(asset.bars.index) == ["2024-01-15T09:30:00", "2024-01-15T13:05:00"]


@pytest.mark.parametrize("clocks", [("09:30", "13:05"), ("93000", "130500")])
def test_a_column_of_times_joins_the_dates(load, clocks):
    [asset] = load("<DATE>,<TIME>,<CLOSE>\n20240115,{},10\n20240115,{},11\n".format(*clocks))
    assert iso(asset.bars.index) == ["2024-01-15T09:30:00", "2024-01-15T13:05:00"]


def test_hours_with_no_minutes(load):
    [asset] = load("Date,Close\n2024-01-15 12-AM,10\n2024-01-15 11-AM,11\n2024-01-15 12 pm,12\n")
    assert asset.bars.index.hour.tolist() == [0, 11, 12]


@pytest.mark.parametrize("padding", ["", ","])
def test_a_title_with_a_comma_is_not_the_header(load, padding):
    text = f"By Us, Inc.{padding}\n\n,A,B\n202401,10.1,20.2\n202402,10.3,20.1\n"
    assets = load(text, date_format="%Y%m", date_column=1)
    assert {a.name: a.bars["price"].tolist() for a in assets} == {
        "A": [10.1, 10.3],
        "B": [20.2, 20.1],
    }


def test_an_hour_that_the_clock_repeats_is_read_in_utc(load):
    [asset] = load("Date,Close\n2024-11-03 01:00-04:00,10\n2024-11-03 01:00-05:00,11\n")
    assert iso(asset.bars.index) == ["2024-11-03T05:00:00", "2024-11-03T06:00:00"]


def test_two_digit_years_are_in_the_past(load):
    [asset] = load("Date,Close\n12/30/68,10\n12/31/68,11\n01/02/69,12\n")
    assert iso(asset.bars.index) == ["1968-12-30", "1968-12-31", "1969-01-02"]


def test_ambiguous_dates_stop_until_the_order_is_set(load, refusal):
    text = "Date,Close\n01/02/2024,10\n01/03/2024,11\n"
    assert "line 2: the date '01/02/2024' is ambiguous" in refusal(text)
    assert iso(load(text, day_first=True)[0].bars.index) == ["2024-02-01", "2024-03-01"]
    assert iso(load(text, day_first=False)[0].bars.index) == ["2024-01-02", "2024-01-03"]


def test_a_short_year_that_may_come_first_needs_a_format(load, refusal):
    text = "Date,Close\n24/01/15,10\n24/01/16,11\n"
    assert "data.date_format" in refusal(text)
    assert iso(load(text, date_format="%y/%m/%d")[0].bars.index) == ["2024-01-15", "2024-01-16"]


def test_an_ambiguous_number_stops_until_the_mark_is_set(load, refusal):
    text = "Date;Close\n2024-01-15;114.984\n2024-01-16;115.012\n"
    assert "line 2: '114.984' under 'Close' is ambiguous" in refusal(text)
    assert load(text, decimal=".")[0].bars["price"].tolist() == [114.984, 115.012]
    assert load(text, decimal=",")[0].bars["price"].tolist() == [114_984, 115_012]


@pytest.mark.parametrize(
    ("text", "price"),
    [
        ("Date;Close;Change\n2024-01-15;114.984;0,5%\n2024-01-16;115.012;0,1%\n", 114_984),
        ("Date;Close;Change\n2024-01-15;114.984;0.5%\n2024-01-16;115.012;0.1%\n", 114.984),
        ("Date,Close\n2024-01-15,114.984\n2024-01-16,115.012\n", 114.984),
    ],
)
def test_the_rest_of_the_file_can_settle_the_decimal_mark(load, text, price):
    assert load(text)[0].bars["price"].iloc[0] == price


def test_extra_columns_keep_their_gaps_and_the_names_asked_for(load):
    text = "Date,Close,Vol.\n2024-01-15,10,1.5K\n2024-01-16,11,\n2024-01-17,12,(2.5)\n"
    volume = load(text, extra_columns=["vol"])[0].bars["vol"]
    assert volume.tolist() == pytest.approx([1500, float("nan"), -2.5], nan_ok=True)


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("2024-02-30,11.5", "line 5: cannot read '2024-02-30' as a date"),
        ("0024-01-17,11.5", "line 5: cannot read '0024-01-17' as a date"),
        ("2042-01-17,11.5", "line 5: 2042-01-17 is far from all other dates"),
        (",11.5", "line 5: cannot read '' as a date"),
        ("2024-01-17,#DIV/0!", "line 5: '#DIV/0!' under 'Close' is not a number"),
        ('2024-01-17,"11,5"', "line 5: '11,5' under 'Close' is not a number"),
        ("2024-01-17,1,011.5", "line 5: more cells than there are columns"),
    ],
)
def test_a_bad_row_is_named_by_its_line(refusal, row, complaint):
    text = f"A title\nDate,Close\n2024-01-15,10.5\n\n{row}\n2024-03-18,12.5\n2024-03-19,12.5\n"
    assert complaint in refusal(text)
