from dataclasses import replace

import numpy as np
import pytest

from rllib_pgsl.evaluation.assess import assess
from rllib_pgsl.evaluation.benchmark import make_benchmark
from rllib_pgsl.evaluation.sensitivity import break_even_fee_bps, sensitivity

ZIGZAG = np.tile([0.011, -0.011, 0.009, -0.009], 250)
HOLD = np.ones(1_000)


def break_even(ledger, agent):
    return break_even_fee_bps(ledger, agent, make_benchmark("hold", ledger, {"hold": HOLD}))


def test_the_break_even_fee_of_reversing_every_bar_is_half_the_move(make_ledger):
    # Holding earns nothing. The agent earns 100 bps a bar, and trades twice its equity for it.
    fee = break_even(make_ledger(ZIGZAG), np.sign(ZIGZAG))
    assert fee == pytest.approx(50, abs=0.1)


def test_at_the_break_even_fee_the_agent_is_level_with_holding(make_ledger):
    returns, blur = np.random.default_rng(0).normal(0.0005, 0.01, (2, 1_000))
    ledger, agent = make_ledger(returns, fee=0.01), np.sign(returns + 4 * blur)
    level = replace(ledger, fee=np.array([break_even(ledger, agent) / 1e4]))
    assert level.sharpe(agent) == pytest.approx(level.sharpe(HOLD), abs=1e-3)


@pytest.mark.parametrize("agent", [-np.sign(ZIGZAG), HOLD])
def test_there_is_no_break_even_fee_without_a_lead(make_ledger, agent):
    assert np.isnan(break_even(make_ledger(ZIGZAG), agent))


def test_fees_that_differ_are_scaled_together(make_evidence):
    # Only the first asset is traded, and it breaks even at 50 bps: five times its fee.
    agent = [np.sign(ZIGZAG), 0 * HOLD]
    result = assess(make_evidence([ZIGZAG, ZIGZAG], agent, fee=[10e-4, 2e-4], benchmark="cash"))
    assert result.summary["break_even_fee_bps"] == pytest.approx(5 * 6, abs=0.1)
    assert any("5.00 times each asset's fee" in each for each in result.summary["diagnoses"])
    as_paid = result.tables["sensitivity"].query("fee_bps == 6 and extra_lag == 0")
    assert as_paid["sharpe"].tolist() == pytest.approx([result.summary["test_sharpe"]] * 2)


def test_each_bar_of_lag_flips_a_zigzag(make_evidence):
    evidence = make_evidence(ZIGZAG, np.sign(ZIGZAG), fee=3e-4)
    table = sensitivity(evidence.ledger, evidence.positions, evidence.benchmark)
    lags, fees = table[table["varied"] == "lag"], table[table["varied"] == "fee"]
    assert np.sign(lags["sharpe"]).tolist() == [(-1) ** extra for extra in lags["extra_lag"]]
    assert fees["sharpe"].is_monotonic_decreasing
    assert fees.set_index("fee_bps")["sharpe"][3] == pytest.approx(lags["sharpe"].iloc[0])
