"""The tables that break the test down by cell, strategy, fold and asset."""

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.evaluation.metrics import calendar_years, performance
from rllib_pgsl.market.ledger import RUIN, Ledger, sharpe
from rllib_pgsl.market.panel import Panel

FLAT = 0.01
"""A position no larger than this counts as flat. A mean level is never exactly 0."""


class Account:
    """What a strategy held, traded and earned in each cell, and its portfolio on each date."""

    def __init__(self, ledger: Ledger, positions: np.ndarray) -> None:
        self.held, self.net = ledger.settle(positions)
        self.traded = np.abs(self.held - ledger.panel.previous(self.held))
        self.portfolio = ledger.panel.portfolio(self.net)
        self.ruined = bool(self.net.min() <= RUIN)


def returns_table(evidence: Evidence, agent: Account, hold: Account) -> pd.DataFrame:
    panel = evidence.ledger.panel
    order = np.concatenate(list(panel.columns.values()))
    columns = {
        "date": panel.earned,
        "asset": pd.Categorical.from_codes(panel.asset, list(panel.assets)),
        "position": agent.held,
        "net_return": agent.net + 0.0,  # Turns -0 into 0.
        "hold_return": hold.net,
        "fold": evidence.fold,
    }
    return pd.DataFrame({name: values[order] for name, values in columns.items()}, copy=False)


def decisions_table(panel: Panel, levels: np.ndarray, positions: np.ndarray) -> pd.DataFrame:
    """What was decided at each close, before and after sizing. `score` reads it as it is."""
    asset = pd.Categorical.from_codes(panel.asset, list(panel.assets))
    columns = {"level": levels.astype(float), "position": positions.astype(float)}
    return pd.DataFrame({"date": panel.decided, "asset": asset, **columns}, copy=False)


def strategies_table(evidence: Evidence, accounts: dict[str, Account]) -> pd.DataFrame:
    panel, hold, rows = evidence.ledger.panel, accounts["hold"].portfolio, []
    for name, each in accounts.items():
        series = [each.portfolio, hold, evidence.benchmark.returns, panel.portfolio(each.traded)]
        figures = performance(series, panel.dates_per_year, evidence.years)
        rows.append({"strategy": name, **figures, **_sides(each.held)})
    if evidence.benchmark.positions is None:
        series = [evidence.benchmark.returns, hold, evidence.benchmark.returns, hold * np.nan]
        figures = performance(series, panel.dates_per_year, evidence.years)
        rows.append({"strategy": "benchmark", **figures})
    return pd.DataFrame(rows)


def folds_table(evidence: Evidence, agent: Account, hold: Account) -> pd.DataFrame:
    panel, start, rows = evidence.ledger.panel, evidence.starts.min(), []
    traded = panel.portfolio(agent.traded)
    series = np.stack([agent.portfolio, hold.portfolio, evidence.benchmark.returns, traded])
    for fold in np.unique(evidence.fold_by_date):
        inside = evidence.fold_by_date == fold
        dates = panel.calendar[inside]
        years = calendar_years(start, dates, panel.dates_per_year)
        figures = performance(series[:, inside], panel.dates_per_year, years)
        rows.append({"fold": fold, "first_date": dates[0], "last_date": dates[-1], **figures})
        start = dates[-1]
    return pd.DataFrame(rows)


def assets_table(evidence: Evidence, agent: Account, hold: Account) -> pd.DataFrame:
    panel, rows = evidence.ledger.panel, []
    positions = evidence.benchmark.positions
    benchmark = hold.net if positions is None else evidence.ledger.settle(positions)[1]
    for start, (asset, cells) in zip(evidence.starts, panel.columns.items(), strict=True):
        net, per_year = agent.net[cells], panel.bars_per_year[asset]
        series = net, hold.net[cells], benchmark[cells], agent.traded[cells]
        row = performance(series, per_year, calendar_years(start, panel.earned[cells], per_year))
        if positions is None:  # Such a benchmark is the same for all assets, but for their spans.
            first, last = panel.calendar.searchsorted(panel.earned[cells[[0, -1]]])
            during = evidence.benchmark.returns[first : last + 1]
            row["benchmark_sharpe"] = float(sharpe(during, panel.dates_per_year))
        row |= _sides(agent.held[cells]) | {"ruined": net.min() <= RUIN}
        row["fee_bps"] = round(1e4 * evidence.ledger.fee[asset], 9)
        rows.append({"asset": panel.assets[asset], **row})
    return pd.DataFrame(rows)


def _sides(held: np.ndarray) -> dict[str, float]:
    """The shares of bars spent long and short."""
    return {"long": float(np.mean(held > FLAT)), "short": float(np.mean(held < -FLAT))}
