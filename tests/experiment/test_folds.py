from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rllib_pgsl import InputError
from rllib_pgsl.experiment.design.folds import extend_folds, make_folds
from rllib_pgsl.experiment.design.study import Dataset, Study
from rllib_pgsl.settings.config_file import load_settings
from rllib_pgsl.settings.experiment import Settings, SplitSettings
from tests.markets import asset, earning, walk

JANUARY = np.arange("2021-01-01", "2021-02-01", dtype="datetime64[D]")


def days(**split):
    folds = make_folds([JANUARY], SplitSettings(**split))
    dates = [(f.train_start, f.valid_start, f.test_start, f.test_end) for f in folds]
    return [tuple(date if date is None else date.item().day for date in each) for each in dates]


@pytest.mark.parametrize(
    ("split", "last", "due"),
    [
        ({"folds": 2}, "2024-04-09", None),  # Each test has 10 bars, and 9 have passed.
        ({"folds": 2}, "2024-04-10", ("2024-01-01", "2024-03-11")),
        ({"folds": 2, "window": "rolling"}, "2024-12-31", ("2024-10-22", "2024-12-01")),
        ({"folds": 2, "refit": False}, "2024-04-09", None),
        ({"folds": "1mo"}, "2024-04-10", None),
        ({"folds": "1mo"}, "2024-04-11", ("2024-01-01", "2024-03-12")),
    ],
)
def test_a_new_fold_starts_on_the_newest_date_once_a_test_period_has_passed(split, last, due):
    def days(end):
        return [pd.date_range("2024-01-01", end, unit="us").to_numpy()]

    # 70 days come before the first test, so validation has 30.
    split = SplitSettings(test_start="2024-03-11", validation=3 / 7, **split)
    before = make_folds(days("2024-03-31"), split)
    after = extend_folds(before, days(last), split, 1, np.datetime64("2024-03-31"))
    *kept, extended = after[: len(before)]
    assert kept == before[:-1] and extended == replace(before[-1], test_end=np.datetime64(last))
    new = [tuple(fold.dates().values()) for fold in after[len(before) :]]
    assert new == ([(*due, last, None)] if due else [])


def test_expanding_and_rolling_folds_on_literal_dates():
    split = {"folds": 2, "test_start": "2021-01-21", "validation": 0.25}
    assert days(**split) == [(1, 16, 21, 26), (1, 21, 26, 31), (1, 26, 31, None)]
    assert days(**split, window="rolling", refit=False) == [(1, 16, 21, 26), (6, 21, 26, 31)]


def test_a_test_start_outside_the_data_is_refused():
    with pytest.raises(InputError, match="runs from 2021-01-01 to 2021-01-31"):
        days(test_start="2022-01-01")


@given(st.integers(0, 5), st.integers(1, 5), st.sampled_from(["rolling", "expanding"]))
def test_nothing_is_learned_from_a_return_that_comes_after_the_next_period_starts(
    lag, count, window
):
    assets = [asset(walk(200)), asset(walk(150), "B", "2020-03-01", "D")]
    rows = earning(assets, lag=lag)
    dates = [each.bars.index.to_numpy() for each in assets]
    *tested, refit = make_folds(dates, SplitSettings(folds=count, window=window))
    for fold in tested:
        assert fold.train(rows).panel.earned.max() <= fold.valid(rows).panel.decided.min()
        assert fold.valid(rows).panel.earned.max() <= fold.test(rows).panel.decided.min()
    assert (
        sum(len(fold.test(rows)) for fold in tested)
        == (rows.panel.decided >= tested[0].test_start).sum()
    )
    assert (
        refit.test(rows) is None and refit.valid(rows).panel.earned.max() == rows.panel.earned.max()
    )


def test_the_papers_split_has_its_known_figures(real_prices):
    study = Study(*load_settings("paper", {"data.source": real_prices / "FB.csv"}))
    dataset = Dataset.of(study.points[0], study.folds[0])
    train, test = study.periods(dataset).train, study.test_market(dataset)
    assert (len(train), len(test)) == (1653, 907)
    assert str(train.panel.earned[0]).startswith("2012-06-06")
    assert test.sharpe(np.ones(907)) == pytest.approx(0.358, abs=5e-4)


def test_a_shuffle_keeps_the_returns_before_the_test_and_holds_none_after():
    study = Study("test", Settings(data={"source": "synthetic:planted?bars=3000"}))
    fold = study.last_tested
    real, shuffled = (study.market_of(Dataset.of(study.points[0], fold, n)) for n in (0, 1))
    assert shuffled.panel.decided.max() == fold.test_start
    real, shuffled = (each.known_by(fold.test_start) for each in (real, shuffled))
    assert np.isin(shuffled.panel.returns.round(9), real.panel.returns.round(9)).mean() > 0.99
    signal = [
        np.corrcoef(each.features[:, -1], each.panel.returns)[0, 1] for each in (real, shuffled)
    ]
    assert signal[0] > 0.2 and abs(signal[1]) < 0.06


def test_folds_of_a_length_start_on_the_same_dates_wherever_the_data_ends():
    def starts(end):
        dates = pd.bdate_range("1990-01-01", end, unit="us").to_numpy()
        folds = make_folds([dates], SplitSettings(folds="2y", test_start="1996-01-01", refit=False))
        return [str(fold.test_start)[:10] for fold in folds]

    assert starts("2001-06-01") == ["1996-01-01", "1998-01-01", "2000-01-03"]
    assert starts("2000-01-10") == starts("2001-06-01")[:2]
    assert SplitSettings(folds="18mo").months == 18 and SplitSettings(folds="3").folds == 3
    for bad in (0, 1001, "4 weeks", 2.5):
        with pytest.raises(InputError, match="a length such as 4y"):
            SplitSettings.read({"folds": bad}, "split")
