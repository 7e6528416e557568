"""What summary.json says of the sweep: its size, each fold's periods and choice, and notes."""

from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import iso_date
from rllib_pgsl.experiment.design.folds import Fold
from rllib_pgsl.experiment.design.study import Study
from rllib_pgsl.experiment.results.choosing import Selection
from rllib_pgsl.market.market import Market


def describe_sweep(study: Study, selection: Selection) -> dict[str, Any]:
    tables = selection.tables
    return {
        "env_steps": sum(int(tables[name]["env_steps"].sum()) for name in ("settings", "shuffles")),
        "periods": [_period(study, fold, selection) for fold in study.folds],
        "notes": _notes(study, tables["settings"]),
    }


def _period(study: Study, fold: Fold, selection: Selection) -> dict[str, Any]:
    chosen = [each for each in selection.ensembles if each.fold == fold.index]
    market = study.market((chosen or study.points)[0].settings.features, study.terms)
    if len(chosen) == 1:
        market = market.of_asset(chosen[0].settings.asset)
    period: dict[str, Any] = {"fold": fold.index, "chosen": [each.name for each in chosen]}
    for name in ("train_start", "valid_start", "test_start", "test_end"):
        date = getattr(fold, name)
        period[name] = None if date is None else iso_date(date)
    parts = {"train": fold.train(market), "valid": fold.valid(market), "test": fold.test(market)}
    for name, part in parts.items():
        period |= {f"{name}_decisions": len(part or ()), f"hold_{name}_sharpe": _holding(part)}
    return period


def _holding(market: Market | None) -> float | None:
    return float(market.ledger.sharpe(np.ones(len(market)))) if market else None


def _notes(study: Study, settings: pd.DataFrame) -> list[str]:
    notes = [warning for asset in study.assets for warning in asset.warnings]
    if len(notes) > 3:
        notes[2:] = [f"`rllib-pgsl data` lists {len(notes) - 2} more warnings about the data."]
    diverged = settings.loc[settings["status"] == "diverged", "setting"].unique()
    if len(diverged):
        more = f" and {len(diverged) - 3} more" if len(diverged) > 3 else ""
        notes.append(f"Diverged, and so never chosen: {'; '.join(diverged[:3])}{more}.")
    if len({point.settings.market.frictions for point in study.points}) > 1:
        market = study.terms
        notes.append(
            f"The sweep varies costs or lag. The verdict chooses only among the settings at "
            f"{market.fee_bps:g} bps, lag {market.lag}, {market.borrow_bps:g} bps of borrow and "
            f"a cash rate of {market.risk_free:g}."
        )
    return notes
