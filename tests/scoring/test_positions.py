"""What is read from a table of positions or a function, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl import InputError, score
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.scoring.settings import read_settings
from rllib_pgsl.scoring.strategy import Strategy
from tests.markets import walk


def decided(positions, prices, **overrides):
    """The values on the data's bars, and the notes."""
    settings, own = read_settings({}, overrides)
    assets = load_assets(prices, settings.data)
    given, notes = Strategy.of(positions).decide(assets, settings, own)
    columns = {a.name: pd.Series(given[a.name], a.bars.index) for a in assets if a.name in given}
    return pd.DataFrame(columns), " ".join(notes)


def long(positions):
    return positions.rename_axis(columns="Ticker").stack().rename("Weight").reset_index()


SAVED = {
    "wide": lambda frame: frame.to_csv(),
    "long": lambda frame: long(frame).assign(close=3.5).to_csv(),
    "newest first": lambda frame: frame[::-1].to_csv(),
    "german": lambda frame: frame.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "percent": lambda frame: frame.map("{:.0%}".format).to_csv(),
    "title, lower case": lambda frame: "My book\n\n" + frame.rename(columns=str.lower).to_csv(),
    "at the close": lambda frame: frame.to_csv(date_format="%Y-%m-%d 16:00:00-05:00"),
    "repeated row": lambda frame: pd.concat([frame, frame.tail(1)]).to_csv(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(prices, positions, save):
    Path("book.csv").write_text(save(positions))
    assert decided("book.csv", prices)[0].to_numpy() == pytest.approx(positions.to_numpy())


def test_tickers_are_known_by_their_values_where_they_have_no_label(prices, positions):
    prices, positions = (each.rename(columns={"BBB": "7203"}) for each in (prices, positions))
    assert decided(positions.stack(), prices)[0]["7203"].tolist() == positions["7203"].tolist()


def test_true_is_long_and_false_is_flat(prices, positions):
    (positions > 0).to_csv("book.csv")
    for given in ("book.csv", positions > 0):
        assert (decided(given, prices)[0] == (positions > 0)).all(axis=None)


def test_a_lone_column_is_the_lone_assets_unless_it_names_another(prices, positions):
    frame = pd.DataFrame({"Close": prices["AAA"], "signal": positions["AAA"]})
    given, notes = decided(frame, prices["AAA"])
    assert given["AAA"].tolist() == positions["AAA"].tolist()
    assert "not read as positions: Close" in notes
    with pytest.raises(InputError, match="no asset 'BBB'"):
        decided(positions["BBB"], prices["AAA"])
    with pytest.raises(InputError, match="no asset 'oil'"):
        decided(positions.rename(columns={"BBB": "oil"}), prices["AAA"])
    assert [*decided(long(positions[["AAA"]]), prices["AAA"].rename(None))[0]] == ["asset"]


def with_row(frame, date, value=1.0):
    return pd.concat([frame, pd.DataFrame(value, pd.to_datetime([date]), frame.columns)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.rename(columns={"BBB": "BBBB"}), "no asset 'BBBB'. Did you mean 'BBB'"),
        (lambda p: long(p.assign(CCC=1)), "no asset 'CCC'"),
        (lambda p: with_row(p, "2020-01-04"), "no bar on 2020-01-04.*2020-01-03 and 2020-01-06"),
        (lambda p: with_row(p, "2031-01-06"), "no bar on 2031-01-06.*run from 2020-01-01"),
        (lambda p: with_row(p, "2020-01-02"), "row 161: duplicate date 2020-01-02, with position"),
        (lambda p: p.assign(aaa=1), "two columns are for 'AAA'"),
        (lambda p: p["AAA"].rename("signal"), "names none of the assets"),
        (lambda p: p.replace(0, np.inf), "row 1: the position of AAA is infinite"),
        (lambda p: p.astype(object).replace(0, "long"), "'long' under 'AAA'.*file.decimal"),
        (lambda p: p * np.nan, "no positions"),
        (lambda p: p.reset_index(drop=True), "no column of dates"),
        (lambda p: p.to_numpy(), "not ndarray"),
        (lambda p: p.iloc[::5], "AAA has a price and no position on 2020-01-02.*gaps=hold"),
        (lambda p: p.tail(3), "earn on fewer than two bars"),
    ],
)
def test_what_cannot_be_placed_is_refused(prices, positions, change, message):
    with pytest.raises(InputError, match=message):
        score(change(positions), prices)
    assert not Path("runs").exists()


def test_gaps_are_filled_as_the_user_says(prices, positions):
    weekly = positions.iloc[::5]
    for gaps, filled in (("hold", weekly.reindex(prices.index).ffill()), ("flat", None)):
        filled = weekly.reindex(prices.index).fillna(0)[:156] if filled is None else filled
        levels = score(weekly, prices, gaps=gaps).decisions["level"]
        assert levels.tolist() == filled.to_numpy().ravel().tolist()


def test_what_is_left_out_or_in_doubt_is_said(prices, positions):
    notes = " ".join(score(50 * np.sign(positions[["AAA"]]), prices).summary["notes"])
    assert "with no positions: BBB" in notes
    assert "largest position is 50 times" in notes
    assert "set weights=true" in score(0 * positions + 0.5, prices).summary["notes"][-1]


def test_only_filler_may_stand_where_an_asset_has_no_bar(prices, positions):
    prices.iloc[:20, 1] = np.nan
    with pytest.raises(InputError, match=r"position of BBB becomes .* on 2020-01-08"):
        decided(positions, prices)
    given, notes = decided(positions.where(prices.notna(), 0), prices)
    assert given["BBB"].count() == 140
    assert "BBB had no bar" in notes


def test_intraday_times_are_matched_across_zones():
    hours = pd.date_range("2024-03-08", periods=120, freq="h", tz="America/New_York")
    prices, positions = pd.Series(walk(120), hours), pd.Series(np.arange(120.0), hours)
    positions.tz_convert("Asia/Tokyo").to_csv("book.csv")
    assert decided("book.csv", prices)[0]["asset"].tolist() == list(range(120))
    assert "matched as written" in decided(positions.tz_localize(None), prices)[1]
    with pytest.raises(InputError, match="no time of day"):
        decided(positions.tz_localize(None).at_time("00:00"), prices)


def test_a_function_gives_what_its_table_does(prices):
    Path("rules.py").write_text("def rank(p):\n    return p.pct_change(5).rank(axis=1) - 1.5\n")
    expected = prices.pct_change(5).rank(axis=1) - 1.5
    assert np.array_equal(decided("rules.py:rank", prices)[0], expected, equal_nan=True)
    by_asset = decided(lambda bars: bars["price"].diff(), prices, per_asset=True)[0]
    assert np.array_equal(by_asset, prices.diff(), equal_nan=True)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda p: p.shift(-1) > p, "looks ahead"),
        (lambda p: p / p.mean() - 1, "looks ahead"),
        (lambda p: p.rolling(9, center=True).mean() > p, "looks ahead"),
        (lambda p: p["price"], "KeyError.*per_asset=true"),
        (lambda p: p.mean(axis=1), "one column of positions for each asset"),
        (lambda p: p.add_prefix("x"), "no asset 'xAAA', 'xBBB'"),
        (lambda p: p.resample("W").last(), "on the dates that it is given"),
        (lambda p: p * np.nan, "no position on any date"),
    ],
)
def test_a_faulty_function_is_refused(prices, function, message):
    with pytest.raises(InputError, match=message):
        decided(function, prices)
