"""Random and Optuna draws for one fold, through Tune's searcher."""

import math
from collections.abc import Callable
from typing import Any

import optuna
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from rllib_pgsl.experiment.scores import DIVERGED
from rllib_pgsl.settings.candidates import Candidate
from rllib_pgsl.settings.experiment import Range, SearchSettings

_METRIC = "valid_sharpe"


class Draws:
    """Results are told in rounds, in the order drawn, so timing never changes what is drawn."""

    def __init__(self, search: SearchSettings, point: Candidate) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.search, self.point, self.count = search, point, 0
        sampler = (
            optuna.samplers.TPESampler(seed=search.seed, n_startup_trials=5, constant_liar=True)
            if self.search.steered
            else optuna.samplers.RandomSampler(search.seed)
        )
        space = {key: _domain(span) for key, span in search.space.items()}
        self._searcher = OptunaSearch(
            OptunaSearch.convert_search_space(space), metric=_METRIC, mode="max", sampler=sampler
        )
        self._round: dict[str, Candidate] = {}

    def next(self, validation_sharpe: Callable[[Candidate], float]) -> list[Candidate]:
        for name, candidate in self._round.items() if self.search.steered else ():
            sharpe = validation_sharpe(candidate)
            self._searcher.on_trial_complete(
                name, {_METRIC: DIVERGED if math.isnan(sharpe) else sharpe}
            )
        size = min(
            self.search.parallel if self.search.steered else 1, self.search.trials - self.count
        )
        self._round = {str(self.count + i): self._draw(str(self.count + i)) for i in range(size)}
        self.count += size
        return list(self._round.values())

    def _draw(self, name: str) -> Candidate:
        values = {}
        for key, drawn in self._searcher.suggest(name).items():
            span = self.search.space[key]
            # Three digits keep names short, and are finer than any of these settings matters.
            values[key] = (
                span.choice[drawn]
                if span.choice
                else drawn
                if span.integer
                else float(f"{drawn:.3g}")
            )
        return self.point.varying(values, "search.space")


def _domain(span: Range) -> Any:
    if span.choice:
        return tune.choice(range(len(span.choice)))  # By index: Optuna takes only scalars.
    if span.integer:
        return tune.randint(span.integer[0], span.integer[1] + 1)
    return tune.uniform(*span.uniform) if span.uniform else tune.loguniform(*span.extremes)
