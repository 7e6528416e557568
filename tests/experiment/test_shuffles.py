from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.experiment.design.shuffles import shuffled as shuffle
from tests.markets import asset, walk


def correlated(count, bars=1500, freq="B"):
    """Any two have a correlation of 0.8."""
    random = np.random.default_rng(0)
    returns = 0.001 + random.normal(0, 0.01, bars) + random.normal(0, 0.005, (count, bars))
    return [asset(np.cumprod(1 + each), str(i), freq=freq) for i, each in enumerate(returns)]


def keeping(each, rows):
    return replace(each, bars=each.bars[rows])


def returns_of(assets):
    columns = {each.name: each.bars["price"].pct_change() for each in assets}
    return pd.DataFrame(columns)


def holding(assets):
    """Each bar's return, in equal shares among the assets listed."""
    returns = returns_of(assets).mean(axis=1)
    return returns.mean() / returns.std()


def test_one_asset_has_its_returns_in_numpys_permutation():
    prices = walk(300)
    [shuffled] = shuffle([asset(prices)], None, 3)
    growth = np.random.default_rng(3).permutation(prices[1:] / prices[:-1])
    assert np.array_equal(shuffled.bars["price"], np.cumprod([prices[0], *growth]))


@pytest.mark.parametrize("later_by", [0, 100])
def test_holding_ten_correlated_assets_keeps_its_sharpe(later_by):
    assets = [keeping(each, slice(i * later_by, None)) for i, each in enumerate(correlated(10))]
    shuffled = shuffle(assets, None, 1)
    assert holding(shuffled) == pytest.approx(holding(assets), rel=1e-9)
    assert abs(returns_of(shuffled).corrwith(returns_of(assets))).max() < 0.15


def test_a_weekday_asset_and_a_daily_one_keep_their_dates_and_correlation():
    coin, share = correlated(2, freq="D")
    assets = [coin, keeping(share, share.bars.index.day_of_week < 5)]
    before, after = returns_of(assets), returns_of(shuffle(assets, None, 1))
    assert after.isna().equals(before.isna())
    assert after.corr().iloc[0, 1] == pytest.approx(before.corr().iloc[0, 1], rel=1e-9)
    assert abs(after.corrwith(before)).max() < 0.15


def test_scattered_gaps_leave_no_date_in_place_and_most_of_the_correlation():
    random = np.random.default_rng(1)
    assets = [keeping(each, random.random(1500) > 0.03) for each in correlated(100)]
    before, after = returns_of(assets), returns_of(shuffle(assets, None, 1))
    assert np.sort(after, 0) == pytest.approx(np.sort(before, 0), nan_ok=True)
    assert abs(after.corrwith(before)).max() < 0.15
    assert after.corr().mean().mean() > 0.9 * before.corr().mean().mean()


def test_nothing_after_the_cut_is_used():
    first, second = correlated(2)
    until = first.bars.index[499].to_datetime64()
    [shuffled] = shuffle([first, keeping(second, slice(600, None))], until, 1)
    assert len(shuffled.bars) == 500
    assert shuffled.bars["price"].iloc[-1] == pytest.approx(first.bars["price"].iloc[499])
