from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rllib_pgsl.market.ledger import sharpe
from rllib_pgsl.market.rewards import differential_sharpe
from tests.markets import asset, earning, walk


def net(prices, decisions, **market):
    """The first decision is made on the second price, once there is a return to see."""
    rows = earning([asset([100, *prices])], **{"fee_bps": 0} | market)
    return rows.ledger.settle(np.array(decisions))[1]


def test_a_decision_earns_the_return_two_bars_later():
    # Long at bar 0 only: filled at bar 1 (100), closed at bar 2 (110).
    assert net([100, 100, 110, 121, 60.5], [1, 0, 0], lag=1) == pytest.approx([0.10, 0, 0])


def test_with_no_lag_it_earns_the_next():
    assert net([100, 120, 60], [1, -1], lag=0) == pytest.approx([0.2, 0.5])


def test_fees_are_paid_on_each_change_of_position():
    # Enter (1), hold (0), reverse (2), leave (1), at 10 bps.
    paid = net([100] * 6, [1, 1, -1, 0], fee_bps=10)
    assert paid == pytest.approx([-0.001, 0, -0.002, -0.001])


def test_borrow_is_yearly_and_only_on_shorts():
    assert net([100] * 5, [1, -1, -0.5], borrow_bps=252) == pytest.approx([0, -1e-4, -0.5e-4])


def test_the_risk_free_rate_is_yearly_and_cash_has_no_excess_return():
    daily = 1.05 ** (1 / 252) - 1
    assert net([100] * 5, [1, 0, -1], risk_free=0.05) == pytest.approx([-daily, 0, daily])


def test_a_ruined_account_loses_all_once_and_never_trades_again():
    rows = earning([asset([100, 100, 100, 250, 100, 50])], fee_bps=0)
    held, paid = rows.ledger.settle(np.array([-1, -1, -1]))
    assert (held.tolist(), paid.tolist()) == ([-1, 0, 0], [-1, 0, 0])


def test_sharpe_uses_the_sample_deviation_and_the_datas_own_year():
    # Mean 0.02, sample deviation 0.01.
    assert sharpe(np.array([0.01, 0.02, 0.03]), 12) == pytest.approx(2 * 12**0.5)


def test_never_trading_scores_zero_and_nan_stays_nan():
    assert sharpe(np.zeros(10), 252) == 0
    assert np.isnan(sharpe(np.array([0.01, np.nan, 0.0]), 252))


def test_differential_sharpe_matches_moody_and_saffell():
    # R 0.01, A 0.001 and B 0.0002, in units of a 1% deviation.
    assert differential_sharpe(*np.array([1.0, 0.1, 2.0])) == pytest.approx(0.659010, abs=1e-6)


@given(st.integers(0, 1000), st.integers(0, 3))
def test_holding_without_fees_is_the_price_ratio(seed, lag):
    prices = walk(40, seed)
    ledger = earning([asset(prices)], fee_bps=0, lag=lag).ledger
    paid = ledger.settle(np.ones(len(ledger.panel)))[1]
    assert np.prod(1 + paid) == pytest.approx(prices[-1] / prices[1 + lag])


@given(st.integers(0, 1000), st.floats(0, 100))
def test_fees_cost_exactly_the_turnover_and_a_short_mirrors_a_long(seed, fee_bps):
    ledger = earning([asset(walk(40, seed))], fee_bps=fee_bps).ledger
    decisions = np.random.default_rng(seed).choice([-1, 0, 0.5, 1], len(ledger.panel))
    free = replace(ledger, fee=np.zeros(1))
    turnover = np.abs(np.diff(decisions, prepend=0)).sum()
    gross = free.settle(decisions)[1]
    assert (gross - ledger.settle(decisions)[1]).sum() == pytest.approx(fee_bps / 1e4 * turnover)
    assert free.settle(-decisions)[1] == pytest.approx(-gross)


def test_a_shut_market_keeps_its_share_and_a_late_listing_joins_on_its_day():
    # From a Wednesday. The stock's bars earn on Fri 3, Mon 6 and Tue 7; the coin's every day.
    stock = asset(100 * 1.02 ** np.arange(5), "stock")
    coin = asset(100 * 1.1 ** np.arange(8), "coin", "2019-12-31", "D", bars_per_year=365)
    ledger = earning([coin, stock], fee_bps=0, lag=0).ledger
    returns = ledger.returns(np.ones(len(ledger.panel)))
    assert returns == pytest.approx([0.1, 0.06, 0.05, 0.05, 0.06, 0.06])
    assert ledger.panel.dates_per_year == 365


def test_the_papers_data_has_its_known_figures(real_prices):
    prices = pd.read_csv(real_prices / "FB.csv")["Adj Close"][:1665]
    ledger = earning([asset(prices)], window=10, fee_bps=0).ledger
    assert len(ledger.panel) == 1653
    assert ledger.sharpe(np.ones(1653)) == pytest.approx(0.857, abs=5e-4)
    assert ledger.sharpe(np.sign(ledger.panel.returns)) == pytest.approx(13.39, abs=5e-3)
