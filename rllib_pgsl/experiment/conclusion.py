"""From stored trials to the run folder's tables, agents and summary."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import iso_date
from rllib_pgsl.errors import IncompleteRunError
from rllib_pgsl.evaluation.assess import assess
from rllib_pgsl.experiment import tables
from rllib_pgsl.experiment.backtest import backtest, returns_table
from rllib_pgsl.experiment.choosing import Outcome, choose
from rllib_pgsl.experiment.folds import Fold
from rllib_pgsl.experiment.plan import Track
from rllib_pgsl.experiment.study import Study
from rllib_pgsl.market.rows import Rows
from rllib_pgsl.store.agents import save_agents
from rllib_pgsl.store.folder import RunFolder


def conclude(study: Study, folder: RunFolder, tracks: Sequence[Track]) -> dict[str, Any]:
    """Writes everything but the report and the summary, and gives the summary."""
    outcome = choose(tracks)
    sweep = {name: tables.frame(rows) for name, rows in outcome.rows.items()}
    sweep.setdefault("shuffles", sweep["settings"].assign(shuffle=0).iloc[:0])
    for name, table in sweep.items():
        folder.write_table(name, table)
    if outcome.unchosen:
        fold = min(fold for fold, _ in outcome.unchosen)
        raise IncompleteRunError(
            f"No verdict: every setting that fold {fold} could choose diverged, as "
            f"{folder.path / 'trials.csv'} shows. Lower lr, or set grad_clip."
        )
    agents = outcome.agents(study)
    save_agents(folder, agents)
    evidence = backtest(study, outcome, agents)
    folder.write_table("returns", returns_table(evidence))
    assessment = assess(evidence)
    for name, table in assessment.tables.items():
        folder.write_table(name, table)
    return assessment.summary | {
        "env_steps": int(
            sweep["settings"]["env_steps"].sum() + sweep["shuffles"]["env_steps"].sum()
        ),
        "periods": [_period(study, fold, outcome) for fold in study.folds],
        "notes": _notes(study, sweep["settings"]),
    }


def _period(study: Study, fold: Fold, outcome: Outcome) -> dict[str, Any]:
    chosen = [best.candidate for (index, _), best in outcome.chosen.items() if index == fold.index]
    features = (chosen[0] if chosen else study.points[0]).settings.features
    rows = study.rows(features, study.market, 0, None)
    if len(chosen) == 1:
        rows = rows.of_asset(chosen[0].settings.asset)
    period: dict[str, Any] = {"fold": fold.index, "chosen": [each.name for each in chosen]}
    for name in ("train_start", "valid_start", "test_start", "test_end"):
        date = getattr(fold, name)
        period[name] = None if date is None else iso_date(date)
    parts = {"train": fold.train(rows), "valid": fold.valid(rows), "test": fold.test(rows)}
    for name, part in parts.items():
        period |= {f"{name}_decisions": len(part or ()), f"hold_{name}_sharpe": _holding(part)}
    return period


def _holding(rows: Rows | None) -> float | None:
    return float(rows.ledger.sharpe(np.ones(len(rows)))) if rows else None


def _notes(study: Study, settings: pd.DataFrame) -> list[str]:
    notes = [warning for asset in study.assets for warning in asset.warnings]
    if len(notes) > 3:
        notes[2:] = [f"`rllib-pgsl data` lists {len(notes) - 2} more warnings about the data."]
    diverged = settings.loc[settings["status"] == "diverged", "setting"].unique()
    if len(diverged):
        more = f" and {len(diverged) - 3} more" if len(diverged) > 3 else ""
        notes.append(f"Diverged, and so never chosen: {'; '.join(diverged[:3])}{more}.")
    if len({point.settings.market.frictions for point in study.points}) > 1:
        market = study.market
        notes.append(
            f"The sweep varies costs or lag. The verdict chooses only among the settings at "
            f"{market.fee_bps:g} bps, lag {market.lag} and {market.borrow_bps:g} bps of borrow."
        )
    return notes
