"""Each fold chooses its own setting, by its seed ensemble's validation Sharpe and nothing else."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd

from rllib_pgsl.experiment.results import tables
from rllib_pgsl.experiment.results.scores import Score
from rllib_pgsl.experiment.sweep.plan import Search
from rllib_pgsl.store.ensembles import Ensemble

Merit = Callable[[Score], float]
Returns = dict[int, dict[str, list[pd.Series]]]
"""By fold and by setting; a list, because each asset may have an agent of its own."""
_returns: Callable[[], Returns] = partial(defaultdict, partial(defaultdict, list))


@dataclass
class Selection:
    """What is kept of the sweep once each setting has been scored, and its weights let go."""

    chosen: dict[tuple[int, str | None], Score | None] = field(default_factory=dict)
    """By fold and asset, which is None where one agent trades them all."""
    rows: dict[str, list[tables.Row]] = field(default_factory=partial(defaultdict, list))
    valid_returns: Returns = field(default_factory=_returns)
    test_returns: Returns = field(default_factory=_returns)
    methods: dict[str, str] = field(default_factory=dict)
    tried: dict[int, set[str]] = field(default_factory=partial(defaultdict, set))

    @property
    def unchosen(self) -> list[int]:
        """The folds in which every setting diverged."""
        return [fold for (fold, _), best in self.chosen.items() if best is None]

    @property
    def ensembles(self) -> list[Ensemble]:
        return [best.ensemble for best in self.chosen.values() if best]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        for row in self.rows["settings"]:
            best = self.chosen.get((row["fold"], row["asset"]))
            row["chosen"] = best is not None and best.candidate.name == row["setting"]
        frames = {name: tables.frame(rows) for name, rows in self.rows.items()}
        return {"shuffles": frames["settings"].assign(shuffle=0).iloc[:0]} | frames


def choose(searches: Iterable[Search], merit: Merit = lambda each: each.valid) -> Selection:
    """Score every setting, and keep each fold's best. Of those that tie, the first tried wins."""
    selection = Selection()
    for search in searches:
        for candidate in search.tried.values():
            for shuffle in search.shuffles:
                _record(selection, search.score(candidate, shuffle), merit)
    return selection


def _record(selection: Selection, scored: Score, merit: Merit) -> None:
    study, candidate, fold = scored.study, scored.candidate, scored.dataset.fold.index
    by_seed, test_sharpe, test_returns = scored.tested()
    selection.rows["curves"].append(tables.curves(scored))
    table = "shuffles" if scored.dataset.shuffle else "settings"
    selection.rows[table].append(tables.setting_row(scored, by_seed, test_sharpe))
    if scored.dataset.shuffle:
        return
    selection.rows["trials"].append(tables.seed_rows(scored, by_seed))
    selection.tried[fold].add(candidate.family)
    # A setting with lower fees or less lag would win by living in an easier world.
    if candidate.settings.market.frictions != study.terms.frictions:
        return
    selection.methods[candidate.family] = candidate.method
    if scored.valid_returns is not None:
        selection.valid_returns[fold][candidate.family].append(scored.valid_returns)
    if test_returns is not None:
        selection.test_returns[fold][candidate.family].append(test_returns)
    best = selection.chosen.setdefault((fold, candidate.settings.asset), None)
    if scored.status == "diverged" or study.settings.choose not in (None, candidate.family):
        return
    if best is None or np.nan_to_num(merit(scored)) > np.nan_to_num(merit(best)):
        selection.chosen[fold, candidate.settings.asset] = scored
