"""Each market has the edge that it claims. With 200,000 bars a correlation is good to 0.007."""

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.data.synthetic import _affine_scan


def returns(load, market):
    return load(f"synthetic:{market}?bars=200000")[0].bars["price"].pct_change()


@pytest.mark.parametrize(
    ("market", "by_lag"),
    [("planted", [0, 0.25, 0]), ("stale", [0.6 / (1 + 0.6**2), 0, 0]), ("noise", [0, 0, 0])],
)
def test_autocorrelations(load, market, by_lag):
    r = returns(load, market)
    assert [r.autocorr(lag) for lag in (1, 2, 3)] == pytest.approx(by_lag, abs=0.01)


def test_noise_has_no_drift_but_fat_tails_and_clusters(load):
    r = returns(load, "noise")
    assert r.mean() == pytest.approx(0, abs=7e-5)
    assert r.std() == pytest.approx(0.01, rel=0.03)
    assert r.kurt() > 2 and r.abs().autocorr() > 0.05


def test_the_signal_pays_two_bars_later(load):
    bars = load("synthetic:persistent?bars=200000", extra_columns="signal")[0].bars
    signal, r = bars["signal"], bars["price"].pct_change()
    assert (signal.std(), signal.autocorr()) == pytest.approx((1, 0.8), abs=0.01)
    # One bar off on either side, only 0.8 of the signal is left.
    worth = [r.shift(-ahead).cov(signal) / 0.01 for ahead in (1, 2, 3)]
    assert worth == pytest.approx([0.12, 0.15, 0.12], abs=0.01)


def test_the_scan_equals_the_loop():
    factors = np.random.default_rng(0).uniform(0.9, 1.05, 5000)
    expected = [1.0]
    for factor in factors:
        expected.append(0.04 + factor * expected[-1])
    assert _affine_scan(factors, 0.04, first=1.0) == pytest.approx(expected)


@pytest.mark.parametrize("market", ["planted", "stale", "persistent", "noise"])
def test_a_seed_fixes_the_path_whatever_its_length_and_company(load, market):
    [short] = load(f"synthetic:{market}?bars=100&seed=3")
    first, second = load(f"synthetic:{market}?bars=200&seed=3&assets=2")
    [other] = load(f"synthetic:{market}?bars=100&seed=4")
    assert short.bars.equals(first.bars.head(100))
    assert not short.bars.equals(other.bars) and not first.bars.equals(second.bars)


def test_calendars(load):
    [daily] = load("synthetic:planted")
    assert (len(daily.bars), daily.bars_per_year) == (7500, 252)
    assert load("synthetic:noise?interval=1m")[0].bars_per_year == 390 * 252


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("plant", "Did you mean 'planted'?"),
        ("noise?bar=5", "Did you mean 'bars'?"),
        ("noise?bars=many", "bars: "),
        ("noise?bars=3000000", "interval=1m"),
        ("noise?bars=1000000&assets=1000", "the limit"),
    ],
)
def test_bad_specifications(refusal, spec, complaint):
    assert complaint in refusal(f"synthetic:{spec}")


def panel(load, spec):
    return pd.DataFrame({a.name: a.bars["price"].pct_change() for a in load(f"synthetic:{spec}")})


@pytest.mark.parametrize(("interval", "bars_a_year"), [("1d", 252), ("1h", 7 * 252)])
def test_drift_is_yearly_and_changes_nothing_else(load, interval, bars_a_year):
    flat, rising = (panel(load, f"noise?interval={interval}&drift={d}") for d in (0, 0.08))
    assert (rising - flat).to_numpy()[1:] == pytest.approx(0.08 / bars_a_year)


def test_a_common_factor_keeps_each_assets_edge(load):
    r = panel(load, "planted?bars=200000&assets=2&correlation=0.4")
    one, other = r["planted1"], r["planted2"]
    assert (one.corr(other), one.autocorr(2)) == pytest.approx((0.4, 0.25), abs=0.01)


def test_the_relative_market_has_its_edge_between_assets_and_none_in_their_mean(load):
    r = panel(load, "relative?bars=50000")
    market = r.mean(axis=1)
    own = r.sub(market, axis=0)
    assert own.corrwith(own.shift(2)).mean() == pytest.approx(0.1, abs=0.005)
    assert market.autocorr(2) == pytest.approx(0, abs=0.015)
    assert r.iloc[:, 0].corr(r.iloc[:, 1]) == pytest.approx(0.6, abs=0.01)
    assert 252 * market.mean() == pytest.approx(0.1, abs=0.025)  # Three standard errors.
