"""Each fold chooses its own setting, by its seed ensemble's validation Sharpe and nothing else."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.experiment import tables
from rllib_pgsl.experiment.plan import Track
from rllib_pgsl.experiment.scores import Score, score
from rllib_pgsl.experiment.study import Study
from rllib_pgsl.store.agents import Agent

Merit = Callable[[Score], float]
Returns = dict[int, dict[str, list[pd.Series]]]
"""By fold and by setting; a list, because each asset may have an agent of its own."""


def _returns() -> Returns:
    return defaultdict(lambda: defaultdict(list))


@dataclass
class Outcome:
    """What is kept of the sweep once each setting has been scored, and its weights let go."""

    chosen: dict[tuple[int, str | None], Score] = field(default_factory=dict)
    """By fold and asset. The asset is None where one agent trades them all."""
    unchosen: set[tuple[int, str | None]] = field(default_factory=set)
    """Those where every setting diverged."""
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    valid_returns: Returns = field(default_factory=_returns)
    test_returns: Returns = field(default_factory=_returns)
    methods: dict[str, str] = field(default_factory=dict)
    tried: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))

    def agents(self, study: Study) -> list[Agent]:
        return [
            Agent(
                best.scene.fold.index,
                best.scene.fold.test_start,
                best.candidate.name,
                best.candidate.settings,
                study.rows_in(best.scene).feature_names,
                study.tables(best.scene)[1],
                best.weights,
            )
            for best in self.chosen.values()
        ]


def choose(tracks: Iterable[Track], merit: Merit = lambda each: each.valid) -> Outcome:
    """Of settings that tie, the first tried wins."""
    outcome = Outcome()
    for track in tracks:
        for candidate in track.tried.values():
            for shuffle in track.shuffles:
                scored = score(track.study, track.store, candidate, track.fold, shuffle)
                if scored.batches:  # Empty only for a trial that failed.
                    _record(outcome, scored, merit)
    outcome.unchosen -= outcome.chosen.keys()
    for row in outcome.rows["settings"]:
        best = outcome.chosen.get((row["fold"], row["asset"]))
        row["chosen"] = best is not None and best.candidate.name == row["setting"]
    return outcome


def _record(outcome: Outcome, scored: Score, merit: Merit) -> None:
    study, candidate, fold = scored.study, scored.candidate, scored.scene.fold.index
    by_seed, test_sharpe, test_returns = scored.tested()
    outcome.rows["curves"].append(tables.curves(scored))
    if scored.scene.shuffle:
        outcome.rows["shuffles"].append(tables.setting_row(scored, by_seed, test_sharpe))
        return
    outcome.rows["settings"].append(tables.setting_row(scored, by_seed, test_sharpe))
    outcome.rows["trials"].append(tables.seed_rows(scored, by_seed))
    outcome.tried[fold].add(candidate.family)
    # A setting with lower fees or less lag would win by living in an easier world.
    if candidate.settings.market.frictions != study.market.frictions:
        return
    outcome.methods[candidate.family] = candidate.method
    for returns, kept in (
        (scored.valid_returns, outcome.valid_returns),
        (test_returns, outcome.test_returns),
    ):
        if returns is not None:
            kept[fold][candidate.family].append(returns)
    place = (fold, candidate.settings.asset)
    outcome.unchosen.add(place)
    if scored.status == "diverged" or study.settings.choose not in (None, candidate.family):
        return
    best = outcome.chosen.get(place)
    if best is None or np.nan_to_num(merit(scored)) > np.nan_to_num(merit(best)):
        outcome.chosen[place] = scored
