"""The ledger against `bt`, which keeps shares and cash where the ledger keeps fractions."""

import bt
import numpy as np
import pytest

from tests.markets import asset, earning, walk


def both(positions, fee_bps):
    stock = asset(walk(300, seed=1))
    rows = earning([stock], fee_bps=fee_bps, lag=1)
    decisions = np.random.default_rng(0).choice(positions, len(rows) // 3).repeat(3)
    ours = rows.ledger.settle(decisions)[1]
    prices = stock.bars.rename(columns={"price": "A"})
    fills = prices.index[2:-1]  # One bar after each decision.
    weights = prices.loc[fills].assign(A=decisions)
    strategy = bt.Strategy("ours", [bt.algos.WeighTarget(weights), bt.algos.Rebalance()])
    test = bt.Backtest(
        strategy,
        prices,
        integer_positions=False,
        commissions=lambda shares, price: abs(shares) * price * fee_bps / 1e4,
        progress_bar=False,
    )
    test.run()
    return decisions, ours, test.strategy.values.loc[prices.index[2:]].to_numpy() / 1e6, test


@pytest.mark.parametrize("positions", [(0, 1, -1), (0, 0.5, 2)])
def test_without_fees_every_bar_agrees(positions):
    _, ours, equity, _ = both(positions, fee_bps=0)
    assert ours == pytest.approx(equity[1:] / equity[:-1] - 1, abs=1e-9)


@pytest.mark.parametrize("positions", [(0, 1), (0, 1, -1)])
def test_with_fees_they_differ_only_by_the_two_conventions(positions):
    """`bt` books a fee on the bar before ours, and also pays to undo a held short's drift."""
    decisions, ours, equity, test = both(positions, fee_bps=10)
    fees = (test.strategy.fees / test.strategy.values).to_numpy()[-len(equity) : -1]
    before_fees = equity[1:] * (1 + np.append(fees[1:], 0)) / equity[:-1] - 1
    assert ours == pytest.approx(before_fees - fees, abs=2e-4)  # A reversal's fee is 2e-3.
    our_fees = 1e-3 * np.abs(np.diff(decisions, prepend=0)).sum()
    assert our_fees == pytest.approx(fees.sum(), rel=0.03)
    assert np.prod(1 + ours) == pytest.approx(equity[-1], rel=3e-3)
