"""`score` against a hand, against `bt`, and against the run whose decisions it is given."""

import shutil
from pathlib import Path

import bt
import numpy as np
import pandas as pd
import pytest

from rllib_pgsl import InputError, compare, run, score
from tests.experiment.small import planted

DATES = pd.bdate_range("2024-01-01", periods=6)
FIGURES = ("test_sharpe", "hold_sharpe", "test_bars")


def test_a_hand_worked_case():
    prices = pd.Series([100, 100, 110, 121, 108.9, 108.9], DATES)
    decided = pd.Series([1, 0.5, -2, 0], DATES[:4])
    result = score(decided, prices, market={"fee_bps": 10, "borrow_bps": 252})
    # Each is filled a bar later, and earns +10%, +10%, -10%, 0. Borrow is 1 bp a bar.
    net = [0.1 - 0.001, 0.05 - 0.0005, 0.2 - 0.0025 - 0.0002, -0.002]
    assert result.returns["date"].tolist() == DATES[2:].tolist()
    assert result.returns["net_return"].tolist() == pytest.approx(net)
    assert result.returns["hold_return"].tolist() == pytest.approx([0.099, 0.1, -0.1, 0])
    sharpe = np.mean(net) / np.std(net, ddof=1) * 252**0.5
    assert result.summary["test_sharpe"] == pytest.approx(sharpe)


def test_two_assets_share_equity_while_both_are_listed():
    prices = pd.DataFrame(
        {"A": [100, 110, 99, 108.9, 108.9, 119.79], "B": [None, None, 50, 60, 54, 54]}, DATES
    )
    decided = pd.DataFrame({"A": 1.0, "B": [None, None, -1, -1, -1, -1]}, DATES)
    free = {"fee_bps": 0, "lag": 0}
    shared = [0.1, -0.1, (0.1 - 0.2) / 2, (0 + 0.1) / 2, (0.1 + 0) / 2]
    assert score(decided, prices, market=free).portfolio["agent"].tolist() == pytest.approx(shared)
    weighted = score(decided, prices, market=free, weights=True).portfolio["agent"]
    assert weighted.tolist() == pytest.approx([0.1, -0.1, 0.1 - 0.2, 0.1, 0.1])


@pytest.mark.parametrize(("fee_bps", "tolerance"), [(0, 1e-9), (10, 2e-3)])
def test_bt_agrees_on_a_portfolio(prices, positions, fee_bps, tolerance):
    """With fees, `bt` also pays to undo each bar's drift."""
    weights = positions / 2
    ours = score(weights, prices, weights=True, market={"fee_bps": fee_bps}).portfolio
    filled = weights.shift().iloc[1:-1]
    test = bt.Backtest(
        bt.Strategy("ours", [bt.algos.WeighTarget(filled), bt.algos.Rebalance()]),
        prices,
        integer_positions=False,
        commissions=lambda shares, price: abs(shares) * price * fee_bps / 1e4,
        progress_bar=False,
    )
    test.run()
    # It books a fee on the bar of the trade, where the ledger books it on the next.
    equity = (test.strategy.values + test.strategy.fees)[ours["date"]] / 1e6
    assert (1 + ours["agent"]).cumprod().tolist() == pytest.approx(equity.tolist(), rel=tolerance)


def assert_gives_its_figures(trained, data, *markets):
    """From the folder, and from its decisions.csv on each of `markets`."""
    assert trained.decisions["level"].nunique() > 1
    again = score(trained)
    assert again.verdict == trained.verdict
    for name in (*FIGURES, "benchmark_sharpe", "interval", "random_sharpe", "break_even_fee_bps"):
        assert again.summary[name] == pytest.approx(trained.summary[name], abs=1e-6), name
    assert compare(again, trained)["difference"] == pytest.approx(0, abs=1e-6)
    for market in markets:
        from_file = score(trained.path / "decisions.csv", data, market=market)
        for name in FIGURES:
            assert from_file.summary[name] == pytest.approx(trained.summary[name], abs=1e-6)
        own, its = (each.returns.drop(columns="fold") for each in (from_file, trained))
        pd.testing.assert_frame_equal(own, its, atol=1e-6)


def test_a_runs_own_decisions_give_its_figures():
    folder = shutil.copytree(Path(__file__).parents[1] / "store" / "format-1", Path("run"))
    trained = run(folder / "resolved.yaml", out=folder)  # From its stored trials.
    assert trained.summary["test_sharpe"] == pytest.approx(2.61786, abs=1e-5)
    assert_gives_its_figures(trained, "synthetic:planted?bars=400", {})
    with pytest.raises(InputError, match="positions that were scored"):
        run(folder / "resolved.yaml", out="runs/run-scored")


def test_so_do_those_of_a_sized_portfolio_with_a_prior(ray_instance):
    prices = planted(700)
    prices.iloc[-30:, 0] = np.nan  # Its last decisions never earn, but size the other asset's.
    prices.to_csv("prices.csv")
    costs = {"fee_bps": 10, "borrow_bps": 100}
    sized = costs | {"volatility_target": 0.15, "portfolio_volatility_target": 0.1}
    trained = run(
        {"seeds": 1, "updates": 5, "hidden": [], "lr": 0.1, "method": "exact"},
        data="prices.csv",
        market=sized | {"act": "mean"},
        prior="trend:20",
        benchmark="prior",
        split={"folds": 1, "refit": False, "validation": 0},
    )
    assert_gives_its_figures(trained, "prices.csv", costs, sized)
