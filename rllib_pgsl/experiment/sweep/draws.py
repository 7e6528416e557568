"""Random and Optuna draws for one fold, through Tune's searcher."""

import math
from collections.abc import Callable
from typing import Any

import optuna
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from rllib_pgsl.experiment.results.scores import DIVERGED
from rllib_pgsl.settings.candidates import Candidate
from rllib_pgsl.settings.experiment import Range, SearchSettings

_METRIC = "valid_sharpe"


class Draws:
    """One search's draws. Results are told in rounds, so timing never changes what is drawn."""

    def __init__(self, search: SearchSettings, point: Candidate, rounded_draws: int = 0) -> None:
        """The first `rounded_draws` get three digits in any range, as 0.1.0 stored them."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.search, self.point, self.count = search, point, 0
        self._rounded_draws = rounded_draws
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
        self._round = {str(self.count + i): self._draw(self.count + i) for i in range(size)}
        self.count += size
        return list(self._round.values())

    def _draw(self, number: int) -> Candidate:
        values = {}
        for key, drawn in self._searcher.suggest(str(number)).items():
            span = self.search.space[key]
            if span.choice or span.integer:
                values[key] = span.choice[drawn] if span.choice else drawn
            elif number < self._rounded_draws:
                values[key] = float(f"{drawn:.3g}")
            else:
                values[key] = _rounded(drawn, *span.extremes)
        return self.point.varying(values, "search.space")


def _rounded(drawn: float, low: float, high: float) -> float:
    """To keep names short: three digits, or more in a narrow range or to stay inside it."""
    shared = math.ceil(math.log10(max(-low, high) / (high - low)))  # Digits that the ends share.
    least = 3 if shared <= 2 else shared + 2
    shorter = (float(f"{drawn:.{digits}g}") for digits in range(least, 17))
    return next((each for each in shorter if low <= each <= high), drawn)


def _domain(span: Range) -> Any:
    if span.choice:
        return tune.choice(range(len(span.choice)))  # By index: Optuna takes only scalars.
    if span.integer:
        return tune.randint(span.integer[0], span.integer[1] + 1)
    return tune.uniform(*span.uniform) if span.uniform else tune.loguniform(*span.extremes)
