"""The period, dropped rows, bad prices, splits and the calendar."""

import json
from datetime import date, datetime

import pandas as pd
import pytest
from pydantic import ValidationError

from rllib_pgsl.data.asset import iso
from rllib_pgsl.data.describe import describe
from rllib_pgsl.data.frequency import find_frequency
from rllib_pgsl.settings.data import DataSettings


def daily(*prices, column="Close"):
    """A file whose line 2 is 2024-01-15, line 3 is 2024-01-16, and so on."""
    return f"Date,{column}\n" + "".join(f"2024-01-{15 + i},{p}\n" for i, p in enumerate(prices))


def test_every_dropped_row_is_accounted_for_and_none_is_filled(load):
    text = daily(9, 10, "null", 11) + "\nDate,Close\n2024-01-18,11\nTotal,41\n"
    assert json.loads(json.dumps(describe(load(text, start="2024-01-16"))))["assets"] == {
        "prices": {
            "rows": 2,
            "first_date": "2024-01-16",
            "first_price": 10,
            "last_date": "2024-01-18",
            "last_price": 11,
            "price_column": "Close",
            "frequency": "daily",
            "bars_per_year": 252,
            "dropped": {
                "outside the period": 1,
                "no price": 1,
                "empty row": 1,
                "not a row of data": 2,
                "repeated row": 1,
            },
            "warnings": [],
        }
    }


def test_an_end_date_includes_its_whole_day(load):
    hours = pd.Series(10.0, index=pd.date_range("2024-01-15", periods=72, freq="h"))
    assert len(load(hours, start="2024-01-16", end=date(2024, 1, 16))[0].bars) == 24
    assert len(load(hours, end=datetime(2024, 1, 16))[0].bars) == 25


def test_duplicates_that_disagree_name_both_lines(refusal):
    message = refusal(daily(10, 11) + "2024-01-15,10.5\n")
    assert "line 4: duplicate date 2024-01-15, with price 10.5 here and 10 on line 2" in message


@pytest.mark.parametrize("bad", ["0", "-37.63", "inf", "oops", "5.5"])
def test_a_bad_price_stops_a_run_only_inside_the_period(load, refusal, bad):
    assert "line 4" in refusal(daily(10, 11, bad))
    assert load(daily(10, 11, bad), end="2024-01-16")[0].bars["price"].tolist() == [10, 11]


@pytest.mark.parametrize(
    ("after", "column", "split"),
    [
        (50.9, "Close", "2-for-1 split"),
        (50.9, "Adj Close", "2-for-1 split"),
        (22.5, "Close", "4-for-1 split"),  # Far from round, but hardly ever a real fall.
        (1010, "Close", "1-for-10 reverse split"),
    ],
)
def test_a_split_stops_a_run_but_not_an_inspection(load, refusal, after, column, split):
    text = daily(100, after, column=column)
    message = refusal(text)
    assert "line 3" in message and split in message and "2024-01-16 to data.real_jumps" in message
    assert load(text, inspect=True)[0].warnings == (message,)
    assert load(text, real_jumps=[date(2024, 1, 16)])[0].warnings == ()


def test_a_crash_is_not_a_split(load):
    assert "taken as a real move" in load(daily(100, 48.1))[0].warnings[0]
    assert load(daily(100, 22.5, column="Adj Close"))[0].warnings == ()


def sessions(days, opens, closes, step):
    stamps = pd.date_range(days[0], days[-1] + pd.Timedelta(days=1), freq=step, inclusive="left")
    stamps = stamps[stamps.indexer_between_time(opens, closes)]
    return stamps[stamps.normalize().isin(days)]


WEEKDAYS = pd.bdate_range("2024-01-01", periods=100)


@pytest.mark.parametrize(
    ("dates", "bars_per_year"),
    [
        (WEEKDAYS, 252),
        (WEEKDAYS.delete([3, 40, 41]).union([pd.Timestamp("2024-02-03")]), 252),
        (pd.bdate_range("2024", periods=100, freq="C", weekmask="Sun Mon Tue Wed Thu"), 252),
        (pd.date_range("2024", periods=100), 365),
        (pd.date_range("2024", periods=30, freq="W-FRI"), 52),
        (pd.date_range("2024", periods=30, freq="BME"), 12),
        (pd.date_range("2024", periods=30, freq="QE"), 4),
        (pd.date_range("2024", periods=30, freq="14D"), 26.09),
        (sessions(WEEKDAYS, "09:35", "16:00", "5min")[30:-30], 78 * 252),
        (pd.date_range("2024", periods=1000, freq="h"), 24 * 365),
    ],
)
def test_bars_per_year_follow_the_calendar(dates, bars_per_year):
    frequency = find_frequency(dates)
    assert (frequency.bars_per_year, frequency.doubts) == (bars_per_year, ())


def test_mixed_spacing_is_pointed_out():
    dates = pd.date_range("2020", "2023-12", freq="ME").union(WEEKDAYS)
    assert "data.bars_per_year" in find_frequency(dates).doubts[0]


def test_iso_is_only_as_fine_as_needed():
    assert iso(pd.DatetimeIndex(["2024-01-15"])) == ["2024-01-15"]
    assert iso(pd.DatetimeIndex(["2024-01-15 09:30"])) == ["2024-01-15T09:30:00"]
    assert iso(pd.DatetimeIndex(["2024-01-15 09:30:00.25"])) == ["2024-01-15T09:30:00.250"]


def test_settings_survive_json():
    given = DataSettings(
        start=date(2020, 1, 2), end="2021-01-01 16:00", assets=7203, separator="tab"
    )
    assert (given.start, given.end, given.assets) == (
        "2020-01-02",
        "2021-01-01T16:00:00",
        ("7203",),
    )
    assert DataSettings(**json.loads(json.dumps(given.model_dump(mode="json")))) == given


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"start": "01/02/2020"}, "not a date"),
        ({"end": "2020-01-02T10:00Z"}, "time zone"),
        ({"start": "2021-01-01", "end": "2020-01-01"}, "after end"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"separator": ";;"}, "one character"),
    ],
)
def test_bad_settings(given, complaint):
    with pytest.raises(ValidationError, match=complaint):
        DataSettings(**given)
