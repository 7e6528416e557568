import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rllib_pgsl.evaluation.assess import assess

RETURNS, BLUR = np.random.default_rng(0).normal(0, 0.01, (2, 1_200))
SKILLED = np.sign(RETURNS + 3 * BLUR)


def said(assessment, words):
    return any(words in sentence for sentence in assessment.summary["diagnoses"])


def test_a_skilled_agent_beats_and_is_told_how_fragile_that_is(make_evidence):
    result = assess(make_evidence(RETURNS, SKILLED, fee=5e-4, settings=4))
    summary = result.summary
    assert summary["verdict"] == "beats"
    assert 0 < summary["interval"][0] < summary["difference"] < summary["interval"][1]
    assert f"{summary['test_sharpe']:.2f} against {summary['hold_sharpe']:.2f}" in summary["reason"]
    assert summary["spa_p_value"] < 0.05
    assert said(result, f"The edge is gone at {summary['break_even_fee_bps']:.1f} bps")
    assert said(result, "gone with one more bar of lag")
    assert not said(result, "leaks")
    assert result.tables["ranking"].query("tied_with_best")["name"].tolist() == ["s0", "a2c"]


def test_the_same_evidence_gives_the_same_assessment(make_evidence):
    first, second = (assess(make_evidence(RETURNS, np.sign(BLUR), settings=3)) for _ in range(2))
    assert first.summary == second.summary
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name])


def test_an_unskilled_agent_is_told_what_the_test_could_have_seen(make_evidence):
    result = assess(make_evidence(RETURNS, np.sign(BLUR)))
    assert result.summary["verdict"] == "unclear"
    assert said(result, f"below {result.summary['detectable_difference']:.2f}")
    assert result.summary["spa_p_value"] is None


def test_buy_and_hold_in_disguise_is_named(make_evidence):
    same = assess(make_evidence(RETURNS, np.ones(1_200), fee=5e-4))
    assert (same.summary["verdict"], same.summary["interval"]) == ("unclear", [0, 0])
    assert said(same, "is buy-and-hold")
    assert said(assess(make_evidence(RETURNS, np.arange(1_200) % 50 > 0)), "agree on 98.0%")


def test_a_mean_level_that_barely_moves_is_holding_at_another_size(make_evidence):
    result = assess(make_evidence(RETURNS, 0.7 + BLUR / 2, benchmark="cash"))
    assert said(result, "is buy-and-hold, at 0.7 times the size: they agree on 100.0%")
    assert (
        "nothing but hold" in assess(make_evidence(RETURNS, np.full(1_200, 2.5))).summary["reason"]
    )
    assert not said(assess(make_evidence(RETURNS, 0.7 + 20 * BLUR)), "is buy-and-hold")


def test_a_mean_level_near_zero_counts_as_flat(make_evidence):
    result = assess(make_evidence(RETURNS, np.where(np.arange(1_200) < 12, -3, BLUR / 10)))
    assert said(result, "almost never trades: it holds over 1% on 1.00% of bars")
    assert result.tables["strategies"].loc[0, ["long", "short"]].tolist() == [0, 0.01]


@pytest.mark.parametrize(
    ("agent", "train", "valid", "overfitted"),
    [
        (np.sign(BLUR), 4.5, 0.6, True),
        (np.sign(BLUR), 0.6, 4.5, True),
        (np.sign(BLUR), 1.0, 1.0, False),  # Within the test's own error.
        (SKILLED, 6.0, 5.0, False),  # Most of the lead lasted.
        (np.sign(BLUR), np.nan, 4.5, False),  # Every fold kept the prior.
    ],
)
def test_a_lead_that_the_test_loses_is_overfitting(make_evidence, agent, train, valid, overfitted):
    earlier = {"train_sharpe": train, "valid_sharpe": valid}
    earlier |= {"hold_train_sharpe": 0.5, "hold_valid_sharpe": 0.25}
    result = assess(replace(make_evidence(RETURNS, agent), **earlier))
    leads = f"{train - 0.5:+.2f} in training and {valid - 0.25:+.2f} in validation"
    assert said(result, "overfitted") == said(result, leads) == overfitted


def test_luck_in_training_counts_the_draws_with_another_verdict(make_evidence):
    evidence = make_evidence(RETURNS, SKILLED)
    alone = assess(evidence).summary
    assert (alone["resampled_sharpe"], alone["resampled_other_verdict"]) == (None, None)
    steady = assess(replace(evidence, resampled=np.tile(SKILLED * RETURNS, (5, 1))))
    assert steady.summary["resampled_other_verdict"] == 0
    assert not said(steady, "luck")
    shaky = assess(replace(evidence, resampled=np.array([SKILLED * RETURNS] * 15 + [RETURNS] * 5)))
    ends = [alone["hold_sharpe"], alone["test_sharpe"]]
    assert shaky.summary["resampled_sharpe"] == pytest.approx(ends)
    assert said(shaky, "it changes in 25% of resamples")


def test_staying_in_cash_through_a_crash_is_not_a_win(make_evidence):
    result = assess(make_evidence(RETURNS - 0.003, np.zeros(1_200)))
    assert (result.summary["verdict"], result.summary["test_sharpe"]) == ("unclear", 0)
    assert "never traded" in result.summary["reason"]
    assert said(result, "never trades")


def test_losing_less_than_holding_is_still_called_a_loss_of_money(make_evidence):
    result = assess(make_evidence(RETURNS - 0.01, np.where(BLUR > -0.003, 1, -1)))
    assert result.summary["verdict"] == "beats"
    assert said(result, "behind cash")


def test_foresight_raises_the_suspicion_of_a_leak(make_evidence):
    assert said(assess(make_evidence(RETURNS, np.sign(RETURNS))), "leaks the future")


def test_ruin_in_one_asset_withholds_the_win(make_evidence):
    returns = np.random.default_rng(1).normal(0, 0.1, (20, 300))
    agent = np.sign(returns)
    returns[4, 200], agent[4, 200] = 1.5, -1
    result = assess(make_evidence(returns, agent))
    assert result.summary["interval"][0] > 0
    assert result.summary["verdict"] == "unclear"
    assert "lost everything in A4" in result.summary["reason"]
    assert result.tables["assets"].query("ruined")["asset"].tolist() == ["A4"]


def test_the_tables_of_a_hand_worked_account(make_evidence):
    tables = assess(make_evidence([0.1, -0.1, 0.2, 0.1], [1, -1, -1, 0], fee=0.01)).tables
    assert tables["portfolio"]["agent"].tolist() == pytest.approx([0.09, 0.08, -0.2, -0.01])
    # It trades 1 and 2 in the first fold, and 0 and 1 in the second.
    assert tables["folds"]["turnover"].tolist() == [1.5 * 252, 0.5 * 252]
    assert tables["folds"]["max_drawdown"].tolist() == pytest.approx([0, 0.8 * 0.99 - 1])
    assert tables["assets"].loc[0, ["long", "short"]].tolist() == [0.25, 0.5]
    assert tables["strategies"]["strategy"].tolist() == ["agent", "hold", "momentum", "random"]


def test_growth_goes_by_the_calendar_when_a_gap_opens_a_fold(make_evidence):
    # Equity doubles in each fold. The first takes 4 years, and the second 8, with a gap of 7.
    dates = np.array(["2003", "2005", "2012", "2013"], "datetime64[us]")
    evidence = make_evidence([0, 1, 1, 0], np.ones(4), dates=dates)
    result = assess(replace(evidence, starts=np.array(["2001"], "datetime64[us]")))
    assert result.summary["test_years"] == 12
    assert result.tables["folds"]["cagr"].tolist() == pytest.approx([2**0.25 - 1, 2**0.125 - 1])
    for name in ("strategies", "assets"):
        assert result.tables[name]["cagr"][0] == pytest.approx(4 ** (1 / 12) - 1)


def test_an_asset_that_lists_late_shares_the_portfolio_from_then_on(make_evidence):
    returns = [[0.01, 0.02, 0.03, 0.04], [np.nan, np.nan, 0.05, 0.08]]
    tables = assess(make_evidence(returns, np.ones((2, 4)))).tables
    assert tables["returns"]["asset"].tolist() == ["A0"] * 4 + ["A1"] * 2
    assert tables["returns"]["net_return"].tolist() == [0.01, 0.02, 0.03, 0.04, 0.05, 0.08]
    assert tables["portfolio"]["agent"].tolist() == pytest.approx([0.01, 0.02, 0.04, 0.06])
    assert (tables["assets"]["bars"].tolist(), tables["folds"]["bars"].tolist()) == ([4, 2], [2, 2])


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    shape=st.tuples(st.integers(1, 2), st.sampled_from([1, 2, 17, 110])),
    volatility=st.sampled_from([0, 0.01, 0.8]),
    positions=st.sets(st.sampled_from([-1, 0, 1]), min_size=1),
    fee=st.sampled_from([0, 0.001]),
    tried=st.sampled_from([1, 1, 3]),
    benchmark=st.sampled_from(["hold", "cash", "prior"]),
)
def test_any_evidence_gives_strict_json(
    make_evidence, shape, volatility, positions, fee, tried, benchmark
):
    rng = np.random.default_rng(0)
    returns = np.expm1(volatility * rng.standard_normal(shape))
    agent, prior = rng.choice(sorted(positions), (2, *shape))
    evidence = make_evidence(returns, agent, fee, tried, None, benchmark, prior=1.0 * prior.ravel())
    result = assess(replace(evidence, resampled=evidence.test_returns.to_numpy().T))
    assert json.loads(json.dumps(result.summary, allow_nan=False)) == result.summary
    words = [result.summary["reason"], result.summary["learning"], *result.summary["diagnoses"]]
    assert "nan" not in " ".join(words)
    if shape[1] < 100 or result.tables["assets"]["ruined"].any():
        assert result.summary["verdict"] != "beats"
