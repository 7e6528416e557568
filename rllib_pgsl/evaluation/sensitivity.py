"""What the same decisions would have earned at other fees, or filled later.

Where assets' fees differ, a fee is their mean, and they keep their proportions as it changes.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.benchmark import Benchmark
from rllib_pgsl.evaluation.significance import ROUNDING
from rllib_pgsl.market.ledger import Ledger, sharpe

BPS = 1e-4
FEES_BPS = (0, 1, 2, 5, 10, 20, 50)
EXTRA_LAGS = (0, 1, 2, 3, 5)
HIGHEST_FEE_BPS = 1_024


def sensitivity(
    ledger: Ledger, positions: dict[str, np.ndarray], benchmark: Benchmark
) -> pd.DataFrame:
    """A row for each fee and for each extra bar of lag. The agent is not retrained."""
    paid = round(_mean_fee(ledger) / BPS, 9)
    cases = [("fee", fee, 0) for fee in sorted({*FEES_BPS, paid})]
    cases += [("lag", paid, extra) for extra in EXTRA_LAGS]
    table = pd.DataFrame(cases, columns=["varied", "fee_bps", "extra_lag"])

    def sharpes(strategy: np.ndarray | Benchmark) -> list[float]:
        at = cache(partial(_sharpe, ledger, strategy))
        return [at(fee, lag) for _, fee, lag in cases]

    table["sharpe"], table["hold_sharpe"] = sharpes(positions["agent"]), sharpes(positions["hold"])
    holds = benchmark.name == "hold"
    table["benchmark_sharpe"] = table["hold_sharpe"] if holds else sharpes(benchmark)
    return table.assign(difference=table["sharpe"] - table["benchmark_sharpe"])


def break_even_fee_bps(ledger: Ledger, agent: np.ndarray, benchmark: Benchmark) -> float:
    """The fee at which the agent's Sharpe ratio falls to the benchmark's.

    NaN if it is not ahead even without fees, or is still ahead at a fee of a tenth of each trade.
    """

    @cache
    def lead(fee: float) -> float:
        return _sharpe(ledger, agent, fee) - _sharpe(ledger, benchmark, fee)

    if lead(0) <= ROUNDING:
        return np.nan
    low, high = 0.0, 1.0
    while lead(high) > 0:
        if high >= HIGHEST_FEE_BPS:
            return np.nan
        low, high = high, 4 * high
    for _ in range(4):  # The lead is nearly linear in the fee, so a narrow bracket is enough.
        middle = (low + high) / 2
        low, high = (middle, high) if lead(middle) > 0 else (low, middle)
    return float(np.interp(0, [lead(high), lead(low)], [high, low]))


def _sharpe(ledger: Ledger, strategy: np.ndarray | Benchmark, fee: float, lag: int = 0) -> float:
    """The Sharpe ratio at a fee in basis points, with each decision filled `lag` bars later."""
    if isinstance(strategy, Benchmark):
        if strategy.positions is None:
            return float(sharpe(strategy.returns, ledger.panel.dates_per_year))
        strategy = strategy.positions
    for _ in range(lag):
        strategy = ledger.panel.previous(strategy)
    paid = _mean_fee(ledger)
    proportions = ledger.fee / paid if paid else np.ones(len(ledger.fee))
    return float(replace(ledger, fee=fee * BPS * proportions).sharpe(strategy))


def _mean_fee(ledger: Ledger) -> float:
    return float(ledger.fee[list(ledger.panel.columns)].mean())
