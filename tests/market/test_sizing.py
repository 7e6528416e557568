from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rllib_pgsl import InputError
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.market.env import TradingEnv
from rllib_pgsl.market.market import Scaler, make_market
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.settings.features import FeatureSettings
from rllib_pgsl.settings.market import MarketSettings
from rllib_pgsl.settings.training import Training
from tests.markets import asset, earning, walk

EVERY_RULE = {
    "volatility_target": 0.15,
    "portfolio_volatility_target": 0.1,
    "volatility_window": 9,
    "max_leverage": 3,
    "neutral": True,
}


def ragged(seed, bars=80):
    """Three assets with holidays of their own. The last lists late and ends early."""
    random, assets = np.random.default_rng(seed), []
    for index, name in enumerate("ABC"):
        each = asset(walk(bars, seed + index, 0.01 * (1 + index)), name)
        keep = random.random(bars) > 0.1
        keep[: 10 * index] = keep[bars - 15 * (index == 2) :] = False
        assets.append(replace(each, bars=each.bars[keep]))
    return assets


def realised(market, levels):
    returns = market.ledger.returns(market.positions(levels))
    return returns.std() * market.panel.dates_per_year**0.5


def test_a_position_is_its_level_times_the_target_over_trailing_volatility():
    prices = asset(walk(100)).bars["price"]
    market = earning([asset(prices)], volatility_target=0.2, volatility_window=30)
    trailing = prices.pct_change().ewm(span=30, min_periods=10).std() * 252**0.5
    expected = (-0.5 * 0.2 / trailing[market.panel.decided]).fillna(0)
    assert market.positions(np.full(len(market), -0.5)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("given_cap", "cap"), [(None, 10), (2, 2)])
def test_a_calm_asset_is_capped(given_cap, cap):
    calm = [asset(walk(100, deviation=1e-5))]
    market = earning(calm, volatility_target=0.15, max_leverage=given_cap)
    assert market.positions(np.ones(len(market))).max() == cap


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_realised_volatility_is_within_15_percent_of_either_target(correlation):
    source = f"synthetic:noise?bars=3000&assets=10&correlation={correlation}"
    assets = load_assets(source, DataSettings())
    alone = earning(assets[:1], volatility_target=0.3)
    assert realised(alone, np.ones(len(alone))) == pytest.approx(0.3, rel=0.15)
    for neutral in (False, True):
        market = earning(assets, portfolio_volatility_target=0.07, neutral=neutral, fee_bps=0)
        for levels in (np.sign(market.features[:, 0]), (market.panel.asset < 7) * 1.0):
            assert realised(market, levels) == pytest.approx(0.07, rel=0.15)


def test_the_portfolio_target_holds_across_calendars():
    coins = [asset(walk(2800, i, 0.03), f"coin{i}", freq="D", bars_per_year=365) for i in range(2)]
    stocks = [asset(walk(2000, 5 + i), f"stock{i}") for i in range(6)]
    market = earning(coins + stocks, volatility_target=0.2, portfolio_volatility_target=0.1)
    assert realised(market, np.ones(len(market))) == pytest.approx(0.1, rel=0.15)


def test_a_spell_in_cash_does_not_pass_for_calm():
    market = earning([asset(walk(400))], portfolio_volatility_target=0.16)
    levels = (np.arange(len(market)) > 200) * 1.0
    assert 1 < market.positions(levels).max() < 2.6  # Twice the size of 16% on a 16% asset.


def test_neutral_positions_sum_to_zero_and_a_holiday_moves_none():
    assets = [asset(walk(30, i), name) for i, name in enumerate("ABC")]
    assets[2] = replace(assets[2], bars=assets[2].bars.drop(assets[2].bars.index[10]))
    market = earning(assets, neutral=True, lag=0)
    positions = market.positions(np.array([1.0, 1, -1])[market.panel.asset])
    assert positions == pytest.approx(np.array([2, 2, -4])[market.panel.asset] / 3)


@given(st.integers(0, 1000), st.integers(25, 75), st.booleans())
def test_changing_or_removing_later_prices_changes_no_position_up_to_a_date(seed, day, removes):
    def positions(assets):
        prior = Training(prior=["trend:5", "hold"]).prior
        market = make_market(
            assets, FeatureSettings(returns=1), MarketSettings(**EVERY_RULE), prior
        )
        return market.positions(market.prior + np.sign(market.features[:, 0]))[
            market.panel.decided <= date
        ]

    date, assets, changed = asset(walk(80)).bars.index[day], ragged(seed), []
    for each in assets:
        noise = np.where(each.bars.index > date, walk(len(each.bars), seed + 9) / 100, 1)
        bars = each.bars.loc[:date] if removes else each.bars.mul(noise, axis=0)
        changed.append(replace(each, bars=bars))
    assert positions(changed) == pytest.approx(positions(assets), abs=1e-9)
    assert np.abs(positions(assets)).max() > 0.1


@given(st.integers(0, 1000))
def test_torch_takes_the_same_path_as_numpy(seed):
    market = earning(ragged(seed), borrow_bps=100, **EVERY_RULE)
    levels, panel = np.random.default_rng(seed).uniform(-1, 1, (2, len(market))), market.panel
    positions = market.positions(torch.tensor(levels))
    returns = panel.portfolio(market.ledger.net(positions, panel.previous(positions)))
    assert returns.numpy() == pytest.approx(market.ledger.returns(market.positions(levels)))


def test_each_asset_pays_its_own_costs():
    flat = [asset([100] * 5, "A"), replace(asset([100] * 5, "B"), fee_bps=20, borrow_bps=252)]
    ledger = earning(flat, fee_bps=5).ledger
    assert ledger.settle(-np.ones(4))[1] == pytest.approx([-5e-4, -21e-4, 0, -1e-4])


def test_the_environment_pays_and_reports_sized_positions():
    market = earning([asset(walk(60))], volatility_target=0.3, volatility_window=6, fee_bps=30)
    env = TradingEnv(Scaler.fit(market.features)(market).tables)
    actions = np.random.default_rng(0).integers(3, size=len(market))
    env.reset()
    infos = [env.step(action)[4] for action in actions]
    held, net = market.ledger.settle(market.positions(np.array([0.0, 1, -1])[actions]))
    assert [info["position"] for info in infos] == pytest.approx(held)
    assert [info["net_return"] for info in infos] == pytest.approx(net, abs=1e-7)


def test_mean_positions_cannot_be_stepped():
    with pytest.raises(InputError, match="cannot be stepped"):
        TradingEnv(earning([asset(walk(20))], act="mean").tables).reset()
