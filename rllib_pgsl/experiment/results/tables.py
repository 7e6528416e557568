"""The rows of trials.csv, settings.csv, shuffles.csv and curves.csv."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.experiment.results.scores import Score

Row = dict[str, Any]
"""Cells, or arrays of cells that stand for several rows."""


def _heading(scored: Score) -> Row:
    candidate = scored.candidate
    return {
        "setting": candidate.name,
        "method": candidate.method,
        "lr": candidate.settings.lr if scored.outcomes else np.nan,
        "epsilon": candidate.settings.epsilon if scored.outcomes else np.nan,
    }


def seed_rows(scored: Score, test_sharpe: np.ndarray) -> Row:
    status = np.where(scored.by_seed("pruned"), "pruned", "ok")
    return _heading(scored) | {
        "seed": np.arange(len(status)),
        "fold": scored.dataset.fold.index,
        "train_sharpe": scored.at_kept("train_sharpe"),
        "valid_sharpe": scored.at_kept("valid_sharpe"),
        "test_sharpe": test_sharpe,
        "status": np.where(scored.by_seed("diverged"), "diverged", status),
        "kept_update": scored.at_kept("update"),
        "env_steps": np.nanmax(scored.curves("env_steps"), 1).round().astype(int),
    }


def setting_row(scored: Score, seed_test_sharpe: np.ndarray, test_sharpe: float) -> Row:
    train = scored.at_kept("train_sharpe")
    row = _heading(scored) | {
        "asset": scored.candidate.settings.asset,
        "fold": scored.dataset.fold.index,
        "status": scored.status,
        "chosen": False,
        "seeds": len(train),
        "train_sharpe": _mean(train),
        "train_sharpe_sd": _deviation(train),
        "valid_sharpe": scored.valid_sharpes[0],
        "test_sharpe": test_sharpe,
        "seed_test_sharpe": _mean(seed_test_sharpe),
        "seed_test_sharpe_sd": _deviation(seed_test_sharpe),
        "env_steps": round(np.nanmax(scored.curves("env_steps"), 1).sum()),
        "seconds": np.nanmax(scored.curves("seconds"), 1).sum(),
    }
    return row | {"shuffle": scored.dataset.shuffle} if scored.dataset.shuffle else row


def curves(scored: Score) -> Row:
    updates = np.nanmax(scored.curves("update"), 0).astype(int)
    row = {
        "setting": scored.candidate.name,
        "fold": scored.dataset.fold.index,
        "shuffle": scored.dataset.shuffle,
        "iteration": np.arange(len(updates)),
        "update": updates,
        "env_steps": np.nanmean(scored.curves("env_steps"), 0).round(),
        "seconds": np.nanmean(scored.curves("seconds"), 0).round(5),
    }
    for period in ("train", "valid", "test"):
        values = np.ma.masked_invalid(scored.curves(f"{period}_sharpe"))
        summaries = {"mean": values.mean(0), "low": values.min(0), "high": values.max(0)}
        row |= {
            f"{period}_{name}": each.filled(np.nan).round(4) for name, each in summaries.items()
        }
    return row


def frame(rows: Sequence[Row]) -> pd.DataFrame:
    by_row = (np.broadcast_arrays(*map(np.atleast_1d, row.values())) for row in rows)
    columns = map(np.concatenate, zip(*by_row, strict=True))
    return pd.DataFrame(dict(zip(rows[0], columns, strict=True)))


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def _deviation(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan
