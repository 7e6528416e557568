from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rllib_pgsl.evaluation.assess import assess
from rllib_pgsl.evaluation.baselines import rotate, trade_at_random


def test_each_asset_turns_within_its_own_cells(make_ledger):
    turned = rotate(make_ledger(np.zeros((2, 4))).panel, np.arange(8), np.array([0.25, 0.5]))
    assert turned.tolist() == [[2, 3, 4, 5, 6, 7, 0, 1], [4, 5, 6, 7, 0, 1, 2, 3]]


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.sampled_from([-1.0, 0.0, 1.0]), min_size=1, max_size=60))
def test_random_trading_keeps_the_agents_exposure_and_turnover(make_ledger, decisions):
    ledger = make_ledger(np.random.default_rng(0).normal(0, 0.01, len(decisions)))
    random, _ = trade_at_random(ledger, np.array(decisions))
    assert sorted(random) == sorted(decisions)
    # The ends are joined and a cut is made elsewhere: one trade of at most 2 either way.
    assert abs(np.abs(np.diff(random)).sum() - np.abs(np.diff(decisions)).sum()) <= 2


def test_random_trading_gets_the_agents_sizing_so_that_only_timing_differs(make_evidence):
    deviation = np.repeat([0.005, 0.04], 500)
    returns, sizes = np.random.default_rng(0).normal(0.1 * deviation, deviation), 0.01 / deviation
    evidence = make_evidence(returns, sizes)
    summary = assess(replace(evidence, levels=np.ones(1_000), size=lambda x: x * sizes)).summary
    assert summary["random_sharpe"] == pytest.approx(summary["test_sharpe"])


def test_rotation_takes_away_the_edge_of_foresight(make_ledger):
    ledger = make_ledger(np.random.default_rng(1).normal(0, 0.01, 1_000))
    random, _ = trade_at_random(ledger, np.sign(ledger.panel.returns))
    assert ledger.sharpe(random) == pytest.approx(0, abs=0.1)
