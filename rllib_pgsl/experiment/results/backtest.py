"""The chosen ensembles' test periods, stitched, beside the baselines on the same bars."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation import baselines
from rllib_pgsl.evaluation.benchmark import make_benchmark
from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.experiment.design.study import Study
from rllib_pgsl.experiment.results.choosing import Selection
from rllib_pgsl.market.market import Market
from rllib_pgsl.market.panel import Panel
from rllib_pgsl.store.replay import Decisions, replay


def backtest(study: Study, selection: Selection) -> Evidence:
    """Replay the test periods on one ledger, so a position carried across folds pays no fee."""
    folds = range(study.settings.split.folds)
    tested = [each for each in selection.ensembles if each.fold in folds]
    decisions = list(replay(tested, study.assets))
    market, order = Market.joined([each.market for each in decisions])
    earns = ~np.isnat(market.panel.earned)
    market, order = market.where(earns), order[earns]
    parts = [_levels(study, each) for each in decisions]
    levels = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
    fold = levels.pop("fold")
    positions = {name: market.positions(each) for name, each in levels.items()}
    positions = {"agent": positions.pop("agent"), "hold": np.ones(len(market))} | positions
    valid = [_combined(selection.valid_returns[index]) for index in folds]
    test = pd.concat([_combined(selection.test_returns[index]) for index in folds])
    return Evidence(
        market.ledger,
        _starts(study, market.panel),
        fold,
        positions,
        make_benchmark("hold", market.ledger, positions),
        [each for each in valid if not each.empty],
        test.groupby(level=0).mean().dropna(axis=1),
        selection.methods,
        trials=max(map(len, selection.tried.values())),
    )


def _levels(study: Study, decisions: Decisions) -> dict[str, np.ndarray]:
    """[cells] The agent's levels in one fold, and the baselines'."""
    ensemble, market, settings = decisions.ensemble, decisions.market, decisions.ensemble.settings
    known = study.market(settings.features, settings.market).of_asset(settings.asset)
    known = known.known_by(ensemble.since, since=study.folds[ensemble.fold].train_start)
    forecast = baselines.linear_forecast(known.features, known.panel.returns, market.features)
    return {
        "agent": decisions.levels,
        "momentum": baselines.momentum(study.assets, market.panel, settings.market.positions),
        "linear": baselines.best_position(forecast, settings.market.positions),
        "fold": np.full(len(market), ensemble.fold),
    }


def _starts(study: Study, panel: Panel) -> np.ndarray:
    """[assets] The date of the bar before the first one that each asset earns."""
    firsts = {asset: panel.earned[cells[0]] for asset, cells in panel.columns.items()}
    dates = {asset: study.assets[asset].bars.index.to_numpy() for asset in firsts}
    return np.array([dates[asset][dates[asset] < first][-1] for asset, first in firsts.items()])


def _combined(by_setting: Mapping[str, Sequence[pd.Series]]) -> pd.DataFrame:
    """A column for each setting: equal shares in its assets, as in `Panel.portfolio`."""
    means = {}
    for name, by_asset in by_setting.items():
        table = pd.concat(by_asset, axis=1, sort=True)
        means[name] = table.sum(axis=1) / table.ffill(limit_area="inside").count(axis=1)
    return pd.DataFrame(means).fillna(0.0)
