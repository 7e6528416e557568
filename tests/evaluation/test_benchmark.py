from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.errors import InputError
from rllib_pgsl.evaluation.assess import assess
from rllib_pgsl.evaluation.benchmark import make_benchmark

RETURNS, BLUR = np.random.default_rng(0).normal(0, 0.01, (2, 1_200))
SKILLED = np.sign(RETURNS + 3 * BLUR)


def source(prices, start="2000-12-31", freq="D"):
    """The test's first return is from 2000-12-31 to 2001-01-01."""
    dates = pd.date_range(start, periods=len(prices), freq=freq, unit="us")
    return Asset("index", pd.DataFrame({"price": np.asarray(prices, float)}, dates), 252)


def test_against_cash_the_difference_is_the_agents_own_sharpe_ratio(make_evidence):
    result = assess(make_evidence(RETURNS + 0.002, np.ones(1_200), benchmark="cash"))
    summary = result.summary
    assert (summary["verdict"], summary["benchmark_sharpe"]) == ("beats", 0)
    assert summary["difference"] == summary["test_sharpe"] == summary["hold_sharpe"]
    assert "against 0.00 for cash" in summary["reason"]
    assert any("is buy-and-hold" in sentence for sentence in summary["diagnoses"])
    for name in ("strategies", "folds", "assets", "sensitivity"):
        assert (result.tables[name]["benchmark_sharpe"] == 0).all()


def test_a_baseline_as_benchmark_sets_the_verdict_and_the_spa_test(make_evidence):
    evidence = make_evidence(RETURNS, SKILLED, 0, 3, benchmark="linear", linear=np.sign(RETURNS))
    result = assess(evidence)
    assert result.summary["verdict"] == "loses"
    assert result.summary["spa_p_value"] > 0.4
    # One bar later the benchmark has lost its foresight too.
    assert abs(result.tables["sensitivity"].query("extra_lag == 1")["benchmark_sharpe"].item()) < 1


def test_a_source_is_matched_as_of_each_date(make_ledger):
    # Business days from Friday 29 December: the first test date, 1 January, is a Monday.
    index = source(100 * 1.1 ** np.arange(40), "2000-12-29", "B")
    returns = make_benchmark("x", make_ledger(np.zeros(40)), {}, [index]).returns
    assert returns[:8] == pytest.approx([0.1] * 5 + [0, 0, 0.1])


def test_a_finer_source_is_read_at_the_end_of_each_day_and_no_later(make_ledger):
    index = source([1, 100, 1, 110, 1, 99, 1e6], freq="12h")
    returns = make_benchmark("x", make_ledger([0, 0]), {}, [index], 1.001**252 - 1).returns
    assert returns == pytest.approx([0.1 - 0.001, -0.1 - 0.001])


def test_several_assets_share_equally_while_they_are_listed(make_ledger):
    prices = [source([100, 110, 121]), source([50, 65, 78], "2001-01-01")]
    returns = make_benchmark("x", make_ledger([0, 0, 0]), {}, prices).returns
    assert returns == pytest.approx([0.1, (0.1 + 0.3) / 2, 0.2])


def test_a_source_pays_no_fee_and_suffers_no_lag(make_evidence):
    evidence = make_evidence(RETURNS, SKILLED, fee=5e-4)
    index = source(np.cumprod([1, *1 + BLUR]))
    benchmark = make_benchmark("x.csv", evidence.ledger, {}, [index])
    result = assess(replace(evidence, benchmark=benchmark))
    expected = BLUR.mean() / BLUR.std(ddof=1) * 252**0.5
    for name in ("sensitivity", "assets"):
        assert result.tables[name]["benchmark_sharpe"].to_numpy() == pytest.approx(expected)
    assert f"against {expected:.2f} for x.csv" in result.summary["reason"]


@pytest.mark.parametrize(
    ("index", "words"),
    [
        (source(np.ones(300), "2001-01-01"), "no recent price on 2000-12-31"),
        (source(np.ones(100)), "no recent price on 2001-04-20"),
        (source(np.ones(300), freq="W"), "coarser"),
    ],
)
def test_a_source_must_cover_the_test_at_its_frequency(make_ledger, index, words):
    with pytest.raises(InputError, match=words):
        make_benchmark("x", make_ledger(np.zeros(200)), {}, [index])


@pytest.mark.parametrize(("name", "words"), [("random", "own test"), ("prior", "has no 'prior'")])
def test_what_cannot_be_a_benchmark_is_refused(make_ledger, name, words):
    with pytest.raises(InputError, match=words):
        make_benchmark(name, make_ledger([0]), {"hold": np.ones(1), "random": np.ones(1)})
