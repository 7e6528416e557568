"""A strategy's settled account, and the tables that break it down."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.evaluation.metrics import calendar_years, performance
from rllib_pgsl.market.ledger import RUIN, Ledger


@dataclass(frozen=True, eq=False)
class Account:
    held: np.ndarray
    """[rows]"""
    traded: np.ndarray
    """[rows]"""
    net: np.ndarray
    """[rows]"""
    portfolio: np.ndarray
    """[calendar]"""

    @classmethod
    def settle(cls, ledger: Ledger, decisions: np.ndarray) -> Self:
        held, net = ledger.settle(decisions)
        return cls(held, np.abs(held - ledger.previous(held)), net, ledger.portfolio(net))

    def ruined(self, rows: slice) -> bool:
        return bool((self.net[rows] <= RUIN).any())

    def exposure(self, rows: slice = slice(None)) -> dict[str, float]:
        """The shares of bars spent long and short."""
        held = self.held[rows]
        return {"long": float(np.mean(held > 0)), "short": float(np.mean(held < 0))}


def fold_by_date(evidence: Evidence) -> np.ndarray:
    """[calendar] A date on which assets are in different folds belongs to the earlier fold."""
    return pd.Series(evidence.fold).groupby(evidence.ledger.dates).min().to_numpy()


def strategies_table(evidence: Evidence, accounts: dict[str, Account]) -> pd.DataFrame:
    ledger = evidence.ledger
    hold, per_year = accounts["hold"].portfolio, ledger.dates_per_year
    years = calendar_years(evidence.starts.min(), ledger.calendar, per_year)
    return pd.DataFrame(
        {
            "strategy": name,
            **performance(
                account.portfolio, hold, ledger.portfolio(account.traded), per_year, years
            ),
            **account.exposure(),
        }
        for name, account in accounts.items()
    )


def folds_table(
    evidence: Evidence, fold: np.ndarray, agent: Account, hold: Account
) -> pd.DataFrame:
    """`fold` is [calendar]."""
    ledger, start = evidence.ledger, evidence.starts.min()
    series = np.stack([agent.portfolio, hold.portfolio, ledger.portfolio(agent.traded)])
    rows = []
    for number in np.unique(fold):
        dates = ledger.calendar[fold == number]
        net, held, traded = series[:, fold == number]
        years = calendar_years(start, dates, ledger.dates_per_year)
        figures = performance(net, held, traded, ledger.dates_per_year, years)
        rows.append({"fold": number, "first_date": dates[0], "last_date": dates[-1], **figures})
        start = dates[-1]
    return pd.DataFrame(rows)


def assets_table(evidence: Evidence, agent: Account, hold: Account) -> pd.DataFrame:
    ledger, table = evidence.ledger, []
    for name, start, (rows, per_year) in zip(
        evidence.assets, evidence.starts, ledger.assets(), strict=True
    ):
        years = calendar_years(start, ledger.dates[rows], per_year)
        figures = performance(agent.net[rows], hold.net[rows], agent.traded[rows], per_year, years)
        table.append(
            {"asset": name, **figures, **agent.exposure(rows), "ruined": agent.ruined(rows)}
        )
    return pd.DataFrame(table)
