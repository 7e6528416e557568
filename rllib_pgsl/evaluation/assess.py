"""From a finished sweep's evidence to the verdict, its figures and its tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.accounts import (
    Account,
    assets_table,
    fold_by_date,
    folds_table,
    strategies_table,
)
from rllib_pgsl.evaluation.chance import trade_at_random
from rllib_pgsl.evaluation.diagnoses import Findings, diagnoses, reason
from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.evaluation.metrics import calendar_years
from rllib_pgsl.evaluation.ranking import ranking, spa_p_value, tested_settings
from rllib_pgsl.evaluation.sensitivity import break_even_fee_bps, fee_bps, sensitivity
from rllib_pgsl.evaluation.significance import Comparison, compare_sharpe


@dataclass(frozen=True, eq=False)
class Assessment:
    summary: dict[str, Any]
    """Strict JSON: a figure that does not apply is None."""
    tables: dict[str, pd.DataFrame]


def assess(evidence: Evidence) -> Assessment:
    """Judge the agent against holding. The same evidence always gives the same assessment."""
    ledger = evidence.ledger
    chance = trade_at_random(ledger, evidence.decisions["agent"])
    decisions = {**evidence.decisions, "random": chance.decisions}
    accounts = {name: Account.settle(ledger, decided) for name, decided in decisions.items()}
    tables = _tables(evidence, accounts)
    found = _findings(evidence, accounts, tables)
    tested = tested_settings(evidence).to_numpy(float).T
    summary = {
        **_verdict(found),
        "trials": int(evidence.trials),
        "spa_p_value": spa_p_value(tested, accounts["hold"].portfolio),
        "random_sharpe": found.baseline_sharpes["random"],
        "random_draws": chance.draws,
        "diagnoses": diagnoses(found),
    }
    return Assessment({key: _strict(value) for key, value in summary.items()}, tables)


def _tables(evidence: Evidence, accounts: dict[str, Account]) -> dict[str, pd.DataFrame]:
    ledger, agent, hold = evidence.ledger, accounts["agent"], accounts["hold"]
    portfolios = {name: account.portfolio for name, account in accounts.items()}
    fold = fold_by_date(evidence)
    return {
        "portfolio": pd.DataFrame({"date": ledger.calendar, **portfolios}),
        "strategies": strategies_table(evidence, accounts),
        "folds": folds_table(evidence, fold, agent, hold),
        "assets": assets_table(evidence, agent, hold),
        "sensitivity": sensitivity(ledger, evidence.decisions["agent"], evidence.decisions["hold"]),
        "ranking": ranking(evidence, fold),
    }


def _findings(
    evidence: Evidence, accounts: dict[str, Account], tables: dict[str, pd.DataFrame]
) -> Findings:
    ledger, agent, hold = evidence.ledger, accounts["agent"], accounts["hold"]
    assets, later = tables["assets"], tables["sensitivity"].query("extra_lag == 1")
    comparison = compare_sharpe(agent.portfolio, hold.portfolio, ledger.dates_per_year)
    return Findings(
        comparison=_allow_for_ruin(comparison, assets["ruined"]),
        dates=len(ledger.calendar),
        dates_per_year=ledger.dates_per_year,
        years=calendar_years(evidence.starts.min(), ledger.calendar, ledger.dates_per_year),
        assets=len(assets),
        ruined=assets["asset"][assets["ruined"]].tolist(),
        invested=float(np.mean(agent.held != 0)),
        like_holding=float(np.mean(agent.held == hold.held)),
        fee_bps=fee_bps(ledger),
        break_even_fee_bps=break_even_fee_bps(
            ledger, evidence.decisions["agent"], evidence.decisions["hold"]
        ),
        difference_one_bar_later=later["difference"].item(),
        baseline_sharpes=tables["strategies"]
        .set_index("strategy")["sharpe"]
        .drop("agent")
        .to_dict(),
    )


def _allow_for_ruin(comparison: Comparison, ruined: pd.Series) -> Comparison:
    """A portfolio's returns dilute the ruin of one asset, so the comparison cannot see it."""
    if ruined.any() and comparison.verdict == "beats":
        return replace(comparison, verdict="unclear")
    return comparison


def _verdict(found: Findings) -> dict[str, Any]:
    result = found.comparison
    return {
        "verdict": result.verdict,
        "reason": reason(found),
        "test_sharpe": result.agent_sharpe,
        "hold_sharpe": result.hold_sharpe,
        "difference": result.difference,
        "interval": [result.low, result.high],
        "detectable_difference": result.detectable,
        "test_bars": found.dates,
        "test_years": found.years,
        "break_even_fee_bps": found.break_even_fee_bps,
    }


def _strict(value: Any) -> Any:
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, float):
        return float(value) if np.isfinite(value) else None
    return value
