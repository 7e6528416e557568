"""Overnight and intraday returns, apart. On intraday bars a few nights can decide a test."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.evaluation.tables import Account

COLUMNS = ["strategy", "session", "bars", "net_return", "return_share", "variance_share"]


def sessions_table(evidence: Evidence, accounts: Mapping[str, Account]) -> pd.DataFrame:
    """Two rows for each strategy, or none if the test holds no position over a night.

    `net_return` is a sum over bars, and `variance_share` is a part's covariance with the whole
    over the whole's variance. So the two rows add up, also where assets keep different hours.
    """
    panel, rows = evidence.ledger.panel, []
    if evidence.ledger.flat_overnight or not panel.overnight.any():
        return pd.DataFrame(columns=COLUMNS)
    parts = {"intraday": ~panel.overnight, "overnight": panel.overnight}
    bars = {session: np.count_nonzero(panel.portfolio(cells)) for session, cells in parts.items()}
    for name, account in accounts.items():
        total, centred = account.portfolio.sum(), account.portfolio - account.portfolio.mean()
        for session, cells in parts.items():
            part = panel.portfolio(account.net * cells)
            shares = part.sum() / (total or np.nan), part @ centred / (centred @ centred or np.nan)
            rows.append([name, session, bars[session], part.sum(), *shares])
    return pd.DataFrame(rows, columns=COLUMNS)
