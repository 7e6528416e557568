"""What the same decisions would have earned at other fees, or filled later."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.significance import ROUNDING
from rllib_pgsl.market.ledger import Ledger, sharpe

BPS = 1e-4
FEES_BPS = (0, 1, 2, 5, 10, 20, 50)
EXTRA_LAGS = (0, 1, 2, 3, 5)
HIGHEST_FEE_BPS = 1_024


def fee_bps(ledger: Ledger) -> float:
    return round(ledger.fee / BPS, 9)


def sensitivity(ledger: Ledger, agent: np.ndarray, hold: np.ndarray) -> pd.DataFrame:
    """A row for each fee and for each extra bar of lag. The agent is not retrained."""
    pair, paid = np.stack([agent, hold]), fee_bps(ledger)
    rows = [("fee", fee, 0, *_sharpes_at(fee, ledger, pair)) for fee in sorted({*FEES_BPS, paid})]
    for extra in range(max(EXTRA_LAGS) + 1):
        if extra in EXTRA_LAGS:
            rows.append(("lag", paid, extra, *ledger.sharpe(pair)))
        pair = ledger.previous(pair)
    table = pd.DataFrame(rows, columns=["varied", "fee_bps", "extra_lag", "sharpe", "hold_sharpe"])
    return table.assign(difference=table["sharpe"] - table["hold_sharpe"])


def break_even_fee_bps(ledger: Ledger, agent: np.ndarray, hold: np.ndarray) -> float:
    """The fee at which the agent's Sharpe ratio falls to holding's.

    NaN if it is not ahead even without fees, or is still ahead at a fee of a tenth of each trade.
    """
    pair = np.stack([agent, hold])

    def lead(fee: float) -> float:
        return float(np.subtract(*_sharpes_at(fee, ledger, pair)))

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


def _sharpes_at(fee: float, ledger: Ledger, decisions: np.ndarray) -> np.ndarray:
    # Only settling depends on the fee. The first ledger has already worked out the calendar.
    _, net = replace(ledger, fee=fee * BPS).settle(decisions)
    return sharpe(ledger.portfolio(net), ledger.dates_per_year)
