import numpy as np
import pandas as pd
import pytest

nan = np.nan
DAYS = pd.bdate_range("2024-01-01", periods=300)  # From a Monday.


def prices(dates=DAYS, names="AB"):
    moves = np.random.default_rng(0).normal(0, 0.01, (len(dates), len(names)))
    return pd.DataFrame(100 * np.exp(moves.cumsum(0)), dates, list(names))


@pytest.fixture
def file(tmp_path):
    def file(text, name="second.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(tmp_path / name)

    return file


@pytest.fixture
def joined(load, file):
    def joined(text, dates=DAYS, **terms):
        return load(prices(dates), join={"x": {"source": file(text), **terms}})[0].bars["x"]

    return joined


def is_(values):
    return pytest.approx(values, nan_ok=True)


TUESDAY_AND_THURSDAY = "date,value\n2024-01-02,1\n2024-01-04,-2\n"


@pytest.mark.parametrize(
    ("terms", "week"),
    [
        ({}, [nan, 1, 1, -2, -2, -2]),
        ({"lag": "2d"}, [nan, nan, nan, 1, 1, -2]),
        ({"lag": "15min"}, [nan, nan, 1, 1, -2, -2]),
        ({"max_age": "1d"}, [nan, 1, 1, -2, -2, nan]),
        ({"lag": "1d", "max_age": "0d"}, [nan, nan, 1, nan, -2, nan]),
    ],
)
def test_a_value_is_used_from_its_publication_until_it_is_too_old(joined, terms, week):
    assert joined(TUESDAY_AND_THURSDAY, **terms).tolist()[:6] == is_(week)


@pytest.mark.parametrize(
    ("stamp", "terms", "first_seen"),
    [
        ("2024-01-02", {}, "2024-01-03 00:00"),
        ("2024-01-02", {"lag": "2h"}, "2024-01-03 02:00"),
        ("2024-01-02 09:30", {}, "2024-01-03 00:00"),
        ("2024-01-02 09:30", {"lag": "45min"}, "2024-01-02 11:00"),
    ],
)
def test_intraday_bars_see_a_days_value_only_once_it_is_over(joined, stamp, terms, first_seen):
    hours = pd.date_range("2024-01-01", periods=100, freq="h")
    values = joined(f"date,value\n{stamp},1\n", hours, **terms)
    assert values.first_valid_index() == pd.Timestamp(first_seen)


def test_a_time_of_day_may_be_after_a_daily_close(joined):
    text = "date,value\n2024-01-02 10:00,1\n2024-01-02 22:00,2\n"
    assert joined(text).tolist()[:3] == is_([nan, nan, 2])


def test_by_default_a_daily_value_lasts_ten_bars_and_a_monthly_one_five_months(joined):
    daily = joined(pd.Series(1.5, DAYS[:50], name="value").to_csv())
    assert daily.last_valid_index() == DAYS[49 + 10]
    ends = pd.date_range("2023-01-31", "2024-03-31", freq="ME")
    monthly = joined(pd.Series(1.5, ends, name="value").to_csv())
    assert monthly.dropna().index.equals(DAYS[ends[-1] + pd.Timedelta(days=5 * 31) >= DAYS])


def test_a_series_that_ended_before_the_prices_began_is_refused(refusal, file):
    old = file(pd.Series(1.5, DAYS - pd.DateOffset(years=9), name="value").to_csv())
    assert "none of its values is known" in refusal(prices(), join={"x": old})


def test_a_month_dated_at_its_start_needs_a_lag(refusal, joined, file):
    text = "month,cpi\n2023-11,1\n2023-12,2\n2024-01,3\n"
    assert "Set data.join.x.lag" in refusal(prices(), join={"x": file(text)})
    assert joined(text, lag="45d")[["2024-02-14", "2024-02-15"]].tolist() == [2, 3]


@pytest.mark.parametrize(
    "text",
    [
        "date,A,B,Z\n2024-01-01,1.5,2.5,9.5\n",
        "date,ticker,carry\n2024-01-01,B,2.5\n2024-01-01,A,1.5\n2024-01-01,Z,9.5\n",
    ],
)
def test_each_asset_gets_its_own_series_and_the_odd_ones_are_named(load, file, text):
    assets = load(prices(names="ABC"), join={"x": file(text)})
    assert [each.bars["x"].iloc[0] for each in assets] == is_([1.5, 2.5, nan])
    assert {each.joined for each in assets} == {("x",)}
    said = " ".join(assets[0].warnings)
    assert "the series Z." in said and "no values for C." in said and "last bar of A, B." in said
    [alone] = load(prices(names="ABC"), join={"x": file(text)}, assets="C")
    assert alone.bars["x"].isna().all()


def test_a_lone_series_with_an_assets_name_must_say_whom_it_serves(load, refusal, file):
    source = file("date,A\n2024-01-01,1.5\n")
    assert "data.join.x.shared" in refusal(prices(), join={"x": source}, assets="B")
    for shared, first in ((True, [1.5, 1.5]), (False, [1.5, nan])):
        assets = load(prices(), join={"x": {"source": source, "shared": shared}})
        assert [each.bars["x"].iloc[0] for each in assets] == is_(first)


def test_a_join_has_its_own_reading_settings(refusal, joined, file):
    text = "date;vix;rate\n02/01/2024;13,5;5,25\n"
    assert "Set data.join.x.day_first" in refusal(prices(), join={"x": file(text)})
    terms = {"source": file(text), "day_first": True}
    assert "data.join.x.column" in refusal(prices(), join={"x": terms})
    assert joined(text, day_first=True, column="rate").tolist()[:2] == is_([nan, 5.25])


def test_a_value_from_before_the_period_serves_any_source(load, file):
    join = {"x": file("date,value\n1990-01-31,4\n")}
    assert load("synthetic:noise", start="1990-02-01", join=join)[0].bars["x"].iloc[0] == 4


@pytest.mark.parametrize(
    "content",
    [
        b"asset,group,fee_bps\nA,Bond,2.5\nB,FX,\nZ,Metal,1\n",
        b'\xef\xbb\xbf\r\nAsset;Group;Fee (bps);\r\n"A"; Bond;2,5;\r\nB;FX;;\r\nZ;Metal;1;\r\n;;;',
        "asset\tgroup\tfee_bps\nA\tBond\t2.5\nB\tFX\nZ\tMetal\t1\n".encode("utf-16"),
    ],
)
def test_an_asset_table_as_people_save_it(load, file, content):
    a, b = load(prices(), asset_table=file(content))
    assert (a.group, a.fee_bps, a.borrow_bps, b.group, b.fee_bps) == ("Bond", 2.5, None, "FX", None)
    assert b.groups == ("Bond", "FX", "Metal") and "no prices for Z" in a.warnings[-1]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_an_asset_table_in_other_formats(load, tmp_path, suffix):
    table = pd.DataFrame({"asset": [7203, 9984], "borrow_bps": [40, nan]})
    path = tmp_path / f"table.{suffix}"
    (table.to_excel if suffix == "xlsx" else table.to_parquet)(path, index=False)
    assets = load(prices(names=["7203", "9984"]), asset_table=path)
    assert [(each.group, each.borrow_bps) for each in assets] == [(None, 40), (None, None)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("asset,fees_bp\nA,1\nB,1\n", "unknown column 'fees_bp'. Did you mean 'fee_bps'?"),
        ("asset,fee_bps\nA,1,5\nB,1\n", "unknown column 'column 3'"),
        ("asset,group\nA,x\nB,x\nA,y\n", "line 4: a second row for A"),
        ("asset,group\nA,x\nB,\n", "line 3: 'group' is empty"),
        ("asset,group\nA,x\n", "no row for B"),
        ("asset\nA\nB\n", "any of group"),
        ("asset,group\n", "no rows of data"),
        *(
            (f"asset,fee_bps\nA,1\nB,{cell}\n", f"line 3: '{cell}' under 'fee_bps'")
            for cell in ("-1", "cheap", "0.1%", "inf")
        ),
    ],
)
def test_a_faulty_asset_table_is_refused(refusal, file, text, complaint):
    assert complaint in refusal(prices(), asset_table=file(text))


@pytest.mark.parametrize(("table", "fee"), [("groups.csv", None), ("groups_and_fees.csv", 0.49)])
def test_the_futures_load_under_defaults(real_prices, load, table, fee):
    folder = real_prices / "futures"
    assets = load(
        folder / "prices.csv", join={"carry": folder / "carry.csv"}, asset_table=folder / table
    )
    assert (len(assets), sum(each.bars["carry"].isna().all() for each in assets)) == (44, 7)
    [gold] = [each for each in assets if each.name == "GOLD"]
    assert (gold.group, gold.fee_bps) == ("Commodity", fee)
