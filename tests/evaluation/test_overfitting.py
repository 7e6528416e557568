import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rllib_pgsl.evaluation.overfitting import (
    deflated_sharpe,
    expected_best_sharpe,
    minimum_track_record,
    overfitting_probability,
    probabilistic_sharpe,
    skew_and_kurtosis,
)


def sweep(seed, dates=1_000, settings=20, start=0):
    returns = np.random.default_rng(seed).normal(0, 0.01, (dates, settings))
    return pd.DataFrame(returns, index=range(start, start + dates))


def best(fold):
    return fold[(fold.mean() / fold.std()).idxmax()]


def test_the_deflated_sharpe_ratio_of_bailey_and_lopez_de_prado():
    def deflate(trials):
        threshold = expected_best_sharpe(0.5 / 250, trials)
        return threshold, probabilistic_sharpe(2.5 / np.sqrt(250), threshold, 1_250, -3, 10)

    assert deflate(100) == pytest.approx((0.1132, 0.9004), abs=5e-5)
    assert deflate(46)[1] == pytest.approx(0.9505, abs=5e-5)


@pytest.mark.parametrize(("year", "years"), [(252, 2.73), (52, 2.83), (12, 3.24)])
def test_their_minimum_track_record_for_sharpe_two_against_one(year, years):
    bars = minimum_track_record(2 / np.sqrt(year), 1 / np.sqrt(year), skew=0, kurtosis=3)
    assert bars / year == pytest.approx(years, abs=0.005)


def test_skew_and_kurtosis_agree_with_scipy():
    returns = np.random.default_rng(0).exponential(size=500)
    expected = stats.skew(returns), stats.kurtosis(returns, fisher=False)
    assert skew_and_kurtosis(returns) == pytest.approx(expected)


def test_choosing_among_noise_in_each_of_many_folds_is_deflated_to_a_coin_toss():
    def deflated(run):
        folds = [sweep([run, fold], 250, start=250 * fold) for fold in range(6)]
        return deflated_sharpe(pd.concat(map(best, folds)), folds, trials=20)

    assert np.mean([deflated(run) for run in range(20)]) == pytest.approx(0.5, abs=0.12)


def test_overlapping_validation_periods_count_once():
    fold = sweep(0)
    twice = deflated_sharpe(pd.concat([best(fold)] * 2), [fold, fold], trials=20)
    assert twice == pytest.approx(deflated_sharpe(best(fold), [fold], trials=20))


def test_pruned_settings_deflate_too():
    fold = sweep(0)
    assert deflated_sharpe(best(fold), [fold], 200) < deflated_sharpe(best(fold), [fold], 20) - 0.1


def test_a_planted_winner_is_not_overfitted():
    fold = sweep(1)
    fold[3] += 0.004
    assert overfitting_probability([fold]) == 0
    assert deflated_sharpe(best(fold), [fold], trials=20) > 0.99


def test_noise_is_overfitted_half_of_the_time():
    folds = [sweep(seed, settings=5 + seed % 16) for seed in range(100)]
    assert overfitting_probability(folds) == pytest.approx(0.5, abs=0.06)


def test_settings_that_win_one_half_only_by_losing_the_other_are_always_overfitted():
    returns = sweep(2, settings=1)[0]
    returns -= returns.mean()
    assert overfitting_probability([pd.DataFrame({"a": returns, "b": -returns})]) == 1


def test_where_there_was_no_choice_neither_applies():
    one = sweep(3, settings=1)
    assert np.isnan(deflated_sharpe(one[0], [one], trials=1))
    assert np.isnan(overfitting_probability([one]))
    assert np.isnan(overfitting_probability([one.assign(copy=one[0], diverged=np.nan)]))
    assert np.isnan(overfitting_probability([]))
