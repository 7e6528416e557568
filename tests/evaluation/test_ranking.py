import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.evaluation.ranking import (
    method_returns,
    spa_p_value,
    superior_predictive_ability,
    tie_p_values,
)


def normal(seed, strategies, dates=1_000):
    return np.random.default_rng(seed).normal(0, 0.01, (strategies, dates))


def test_spa_is_not_fooled_by_the_best_of_twenty_but_finds_a_real_edge():
    markets = [normal(seed, 21) for seed in range(20)]
    # One false alarm is expected. Testing only each market's best setting would give about seven.
    assert sum(spa_p_value(market[1:], market[0]) < 0.05 for market in markets) <= 3
    hold, strategies = markets[0][0], markets[0][1:]
    strategies[7] += 0.003
    assert spa_p_value(strategies, hold) < 0.01


@pytest.mark.filterwarnings("error")
def test_spa_gives_no_credit_for_leverage():
    hold = normal(1, 1)[0] + 0.002
    assert spa_p_value(np.array([hold, 2 * hold]), hold) == 1


@pytest.mark.parametrize("count", [5, 1_000])
def test_equals_tie_and_a_clear_winner_stands_alone(count):
    assert np.mean([tie_p_values(normal(seed, count)) > 0.05 for seed in range(8)]) > 0.95
    strategies = normal(2, count)
    strategies[3] += 0.005
    assert np.flatnonzero(tie_p_values(strategies) > 0.05).tolist() == [3]


@pytest.mark.parametrize("count", [2, 8])
def test_any_of_several_equal_strategies_is_dropped_at_most_one_time_in_twenty(count):
    dropped = [tie_p_values(normal(seed, count, 100)).min() <= 0.05 for seed in range(2_000)]
    assert 0.01 < np.mean(dropped) <= 0.05


@pytest.mark.filterwarnings("error")
def test_copies_share_a_place_and_cash_is_ranked_too():
    good, bad = normal(3, 2) + np.array([[0.003], [-0.003]])
    p_values = tie_p_values(np.array([bad, good, 0 * good, good, 0.7 * good, 0 * good]))
    assert (p_values > 0.05).tolist() == [False, True, False, True, True, False]
    assert tie_p_values(np.zeros((3, 500))).tolist() == [1, 1, 1]


def test_a_method_is_scored_by_each_folds_choice_on_validation():
    tested = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [10.0, 20, 30, 40]})
    up, down, fold = [0.01, 0.02], [-0.01, -0.02], np.array([0, 0, 1, 1])
    valid = [
        pd.DataFrame({"a": up, "b": down, "of another method": [0.01, 0.011]}),
        pd.DataFrame({"a": down, "b": up}),
    ]
    assert method_returns(tested, valid, fold).tolist() == [1, 2, 30, 40]
    assert method_returns(tested, [], fold).tolist() == [5.5, 11, 16.5, 22]


@pytest.mark.parametrize("seed", range(4))
def test_the_spa_p_value_is_archs(seed):
    from arch.bootstrap import SPA

    random = np.random.default_rng(seed)
    leads = random.standard_t(4, (5, 120)) * [[1], [2], [3], [1], [1]]
    leads += [[0.1], [0.3], [0], [-0.8], [-1]]
    theirs = SPA(np.zeros(120), -leads.T, 1, 4_000, "circular", seed=0)
    theirs.compute()
    expected = theirs.pvalues["consistent"]
    error = np.sqrt(2 * expected * (1 - expected) / 4_000)
    assert superior_predictive_ability(leads) == pytest.approx(expected, abs=4 * error + 1e-3)
