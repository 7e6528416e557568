"""The chosen agents' test periods, stitched, beside the baselines on the same bars."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation import baselines
from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.experiment.choosing import Outcome
from rllib_pgsl.experiment.study import Study
from rllib_pgsl.market.rows import Rows
from rllib_pgsl.store.agents import Agent
from rllib_pgsl.store.replay import Spell, replay


def backtest(study: Study, outcome: Outcome, agents: Sequence[Agent]) -> Evidence:
    tested = [agent for agent in agents if study.folds[agent.fold].test_end is not None]
    spells = replay(tested, study.assets)[0]
    rows, columns = _stitch(study, spells)
    fold = columns.pop("fold").astype(int)
    tested_folds = range(study.settings.split.folds)
    valid = [_combined(outcome.valid_returns[index]) for index in tested_folds]
    test = pd.concat([_combined(outcome.test_returns[index]) for index in tested_folds])
    return Evidence(
        rows.ledger,
        rows.names,
        _starts(rows),
        fold,
        columns,
        [each for each in valid if not each.empty],
        test.groupby(level=0).mean().dropna(axis=1),
        outcome.methods,
        trials=max(map(len, outcome.tried.values())),
    )


def returns_table(evidence: Evidence) -> pd.DataFrame:
    ledger = evidence.ledger
    positions, net = ledger.settle(
        np.stack([evidence.decisions[name] for name in ("agent", "hold")])
    )
    asset = np.repeat(np.arange(len(evidence.assets)), np.diff(ledger.bounds))
    return pd.DataFrame(
        {
            "date": ledger.dates,
            "asset": pd.Categorical.from_codes(asset, evidence.assets),
            "position": positions[0],
            "net_return": net[0] + 0.0,
            "hold_return": net[1],
            "fold": evidence.fold,
        }
    )


def _stitch(study: Study, spells: Sequence[Spell]) -> tuple[Rows, dict[str, np.ndarray]]:
    """One ledger for all folds, so that a position carried into the next pays no new fee."""
    momentum = [baselines.trailing_return(asset) for asset in study.assets]
    pieces, columns = [], []
    for spell in spells:
        rows, agent = spell.rows, spell.agent
        known = study.rows(agent.settings.features, agent.settings.market, 0, None)
        known = known.of_asset(agent.settings.asset)
        known = known.settled(study.folds[agent.fold].train_start, agent.since)
        trend = [
            momentum[index][study.assets[index].bars.index.searchsorted(rows.decided[part])]
            for index, (part, _) in zip(np.unique(rows.asset), rows.ledger.assets(), strict=True)
        ]
        forecasts = {
            "momentum": np.concatenate(trend),
            "linear": baselines.linear_forecast(known.features, known.returns, rows.features),
        }
        offered = agent.settings.market.positions
        pieces.append(rows)
        columns.append(
            {"agent": spell.decisions, "hold": np.ones(len(rows))}
            | {name: baselines.best_position(each, offered) for name, each in forecasts.items()}
            | {"fold": np.full(len(rows), agent.fold)}
        )
    rows = Rows.joined(pieces)
    earns = np.flatnonzero(~np.isnat(rows.earned))
    order = earns[np.argsort(rows.asset[earns], kind="stable")]
    joined = {name: np.concatenate([each[name] for each in columns])[order] for name in columns[0]}
    return rows.where(order), joined


def _starts(rows: Rows) -> np.ndarray:
    """[assets] The date of the bar before the first one that each asset earns."""
    firsts = rows.ledger.bounds[:-1]
    calendars = (rows.assets[index].bars.index.to_numpy() for index in rows.asset[firsts])
    return np.array(
        [
            dates[dates < first][-1]
            for dates, first in zip(calendars, rows.earned[firsts], strict=True)
        ]
    )


def _combined(by_setting: Mapping[str, Sequence[pd.Series]]) -> pd.DataFrame:
    return pd.DataFrame({name: _mean(each) for name, each in by_setting.items()}).fillna(0.0)


def _mean(by_asset: Sequence[pd.Series]) -> pd.Series:
    return (
        by_asset[0] if len(by_asset) == 1 else pd.concat(by_asset, axis=1, sort=True).mean(axis=1)
    )
