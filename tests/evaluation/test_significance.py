from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rllib_pgsl.data.synthetic import noise
from rllib_pgsl.evaluation.blocks import block_sharpes, block_sums
from rllib_pgsl.evaluation.significance import ALLOWANCE, compare_sharpe

YEAR = 252


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(0, 0.01, shape)


@pytest.mark.parametrize("memory", [1, 60])
def test_a_market_with_no_edge_is_beaten_about_one_time_in_forty(memory):
    verdicts = Counter()
    for seed in range(400):
        returns = noise(np.random.default_rng([memory, seed]), 500)["return"]
        trend = np.convolve(returns, np.ones(memory))[: len(returns) - 2]
        verdicts[compare_sharpe(np.sign(trend) * returns[2:], returns[2:], YEAR).verdict] += 1
    # 10 of each are expected, with a deviation of 3.1.
    assert 2 <= verdicts["beats"] <= 18
    assert 2 <= verdicts["loses"] <= 18


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_the_interval_matches_the_formula_for_normal_returns(correlation):
    years = 400
    hold, other = normal(0, 2, years * YEAR)
    result = compare_sharpe(correlation * hold + np.sqrt(1 - correlation**2) * other, hold, YEAR)
    # Each yearly Sharpe ratio has variance 1 / years.
    error = ALLOWANCE * np.sqrt(2 * (1 - correlation) / years)
    assert result.high - result.low == pytest.approx(2 * 1.96 * error, rel=0.08)
    assert result.detectable == pytest.approx((1.96 + 0.84) * error, rel=0.08)


def test_a_short_test_finds_its_detectable_difference_four_times_in_five():
    found = 0
    for seed in range(600):
        claimed = compare_sharpe(*normal([0, seed], 2, 250), YEAR).detectable
        agent, hold = normal([1, seed], 2, 250)
        found += compare_sharpe(agent + 0.01 * claimed / YEAR**0.5, hold, YEAR).verdict == "beats"
    assert 0.8 <= found / 600 <= 0.9
    assert np.isnan(compare_sharpe(*normal(0, 2, 249), YEAR).detectable)


def test_repeating_each_day_brings_no_more_certainty():
    agent, hold = normal(1, 2, 2_000)
    once = compare_sharpe(agent, hold, YEAR)
    four_times = compare_sharpe(agent.repeat(4), hold.repeat(4), YEAR)
    # Resampling single days would halve the interval.
    assert four_times.detectable == pytest.approx(once.detectable, rel=0.15)


def test_a_real_edge_beats_and_its_opposite_loses():
    hold, other = normal(2, 2, 2_500)
    assert compare_sharpe(other + 0.002, hold, YEAR).verdict == "beats"
    assert compare_sharpe(other - 0.002, hold, YEAR).verdict == "loses"


@pytest.mark.parametrize("leverage", [1, 0.3, 3])
def test_holding_at_any_leverage_is_unclear(leverage):
    hold = normal(3, 1_000) + 0.001
    result = compare_sharpe(leverage * hold, hold, YEAR)
    assert result.verdict == "unclear"
    assert (result.low, result.high) == pytest.approx((0, 0), abs=1e-9)


def test_dodging_one_crash_is_not_an_edge():
    hold = normal(4, 2_500)
    hold[700] = -0.2
    result = compare_sharpe(np.where(hold == -0.2, 0, hold), hold, YEAR)
    assert result.verdict == "unclear"
    assert 0 < result.difference < result.high < 1


def test_a_few_dozen_bars_give_no_verdict_even_to_perfect_foresight():
    hold = normal(5, 60)
    result = compare_sharpe(np.abs(hold), hold, YEAR)
    assert result.verdict == "unclear"
    assert np.isnan([result.low, result.high]).all()


def test_ruin_loses_however_high_the_sharpe_ratio():
    hold = 5 * normal(6, 20_000)
    result = compare_sharpe(np.append(np.abs(hold[:-1]), -1), hold, YEAR)
    assert result.low > 0
    assert result.verdict == "loses"


def test_cash_can_lose_but_never_beats():
    cash, market = np.zeros(2_500), normal(7, 2_500)
    assert compare_sharpe(cash, market + 0.002, YEAR).verdict == "loses"
    falling = compare_sharpe(cash, market - 0.002, YEAR)
    assert falling.low > 0
    assert falling.verdict == "unclear"


def test_missing_returns_are_refused():
    with pytest.raises(ValueError, match="finite"):
        compare_sharpe(np.array([0.01, np.nan]), np.zeros(2), YEAR)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 99), st.integers(100, 600), st.floats(0.01, 5))
def test_swapping_the_two_mirrors_the_interval_and_leverage_leaves_it(seed, dates, leverage):
    first, second = normal(seed, 2, dates)
    forward = compare_sharpe(first, second, YEAR)
    backward = compare_sharpe(second, leverage * first, YEAR)
    assert (backward.low, backward.high) == pytest.approx((-forward.high, -forward.low))


def test_blocks_cover_every_date_once():
    assert block_sums(np.arange(1, 8), 3).tolist() == [1 + 2, 3 + 4, 5 + 6 + 7]


def test_block_sharpes_are_the_jackknifes_pseudo_values():
    returns, blocks = normal(8, 10_000) + 0.005, 1_000
    whole = returns.mean() / returns.std()
    rests = [np.delete(returns, slice(10 * block, 10 * block + 10)) for block in range(20)]
    jackknife = [blocks * whole - (blocks - 1) * rest.mean() / rest.std() for rest in rests]
    scores = block_sharpes(returns, blocks)
    assert scores.mean() == pytest.approx(whole)
    assert scores[:20] == pytest.approx(jackknife, abs=0.002)
