"""ASHA, with rungs of its own for each fold, so that no fold informs another."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from rllib_pgsl.experiment.plan import Job, Plan, Track
from rllib_pgsl.experiment.scores import DIVERGED
from rllib_pgsl.rllib.trial import FAILURE
from rllib_pgsl.store.trials import Slot

_METRIC, _CLOCK = "best_valid_sharpe", "ninths"


class FoldPruner(FIFOScheduler):
    _supports_buffered_results = False

    def __init__(self, plan: Plan, running: Mapping[str, Job]) -> None:
        super().__init__()
        self.running = running
        self._ladders: dict[tuple[Any, ...], ASHAScheduler] = {}
        self._known: set[str] = set()
        self._tracks = plan.tracks
        self._recalled: set[Slot] = set()

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        job = self.running[trial.trial_id]
        if FAILURE in result or job.slot.shuffle or not job.candidate.settings.search.asha:
            return self.CONTINUE
        self._recalled.add(job.slot)
        if trial.trial_id not in self._known:
            self._recall()
        share = result["update"] / job.candidate.settings.updates
        return self._report(job.track, trial.trial_id, share, result[_METRIC])

    def _recall(self) -> None:
        """Tune does not store its rungs, so a rerun refills them from the stored curves."""
        for track in self._tracks:
            for candidate in track.tried.values():
                slot = Slot(candidate.id, track.fold.index)
                if slot in self._recalled or not track.store.seeds(slot):
                    continue
                self._recalled.add(slot)
                for batch in track.store.load(slot):
                    best = np.maximum.accumulate(batch["curve/valid_sharpe"][:, 1:], 1).mean(0)
                    shares = batch["curve/update"][0, 1:] / candidate.settings.updates
                    for share, sharpe in zip(shares, best, strict=True):
                        self._report(track, f"{slot}{batch['seed'][0]}", share, sharpe)

    def _report(self, track: Track, name: str, share: float, sharpe: float) -> str:
        settings = track.point.settings
        rivals = (track.study, track.fold, settings.asset, settings.market.frictions)
        if rivals not in self._ladders:
            self._ladders[rivals] = ASHAScheduler(
                _CLOCK, _METRIC, "max", max_t=8.999, grace_period=1, reduction_factor=3
            )
        ladder, trial = self._ladders[rivals], SimpleNamespace(trial_id=name)
        if name not in self._known:
            self._known.add(name)
            ladder.on_trial_add(None, trial)
        result = {_CLOCK: min(9 * share, 8), _METRIC: np.nan_to_num(sharpe, nan=DIVERGED)}
        return ladder.on_trial_result(None, trial, result)
