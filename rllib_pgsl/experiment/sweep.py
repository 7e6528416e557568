"""Runs a plan's jobs under Tune. Tune places, reuses and retries; the driver stores the results."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray import tune
from ray.tune.execution.class_cache import _ActorClassCache

from rllib_pgsl.experiment.capacity import waiting_trials
from rllib_pgsl.experiment.launch import trainable_for, trial_config
from rllib_pgsl.experiment.plan import Job, Plan
from rllib_pgsl.experiment.progress import Progress
from rllib_pgsl.experiment.pruning import FoldPruner
from rllib_pgsl.experiment.scores import with_test_curve
from rllib_pgsl.experiment.study import Scene, Study
from rllib_pgsl.experiment.tensorboard import Scalars
from rllib_pgsl.learning.monitor import Arrays, section
from rllib_pgsl.rllib.overrides import attribute, environment
from rllib_pgsl.rllib.shipping import Shipped
from rllib_pgsl.rllib.trial import FAILURE, FINISHED, STATE

RETRIES = 3
"""For a trial whose process or machine is lost."""


class _Jobs(tune.search.Searcher):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self.running: dict[str, Job] = {}
        self._shipped: dict[tuple[Study, Scene], Shipped] = {}

    def suggest(self, trial_id: str) -> Any:
        job = self.plan.next_job()
        if job is None:
            return self.FINISHED if self.plan.finished else None
        self.running[trial_id] = job
        in_use = {(each.track.study, each.scene) for each in self.running.values()}
        for key in self._shipped.keys() - in_use:
            self._shipped.pop(key).release()
        study, scene = key = job.track.study, job.scene
        if key not in self._shipped:
            self._shipped[key] = Shipped(study.tables(scene)[0])
        return trial_config(job, self._shipped[key])

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The recorder tells the plan, once the result is safely on disk."""

    def save(self, checkpoint_path: str) -> None:
        """The stored trials are the search's whole state."""


class _Recorder(tune.Callback):
    def __init__(self, jobs: _Jobs, progress: Progress) -> None:
        self.running, self.plan, self.progress = jobs.running, jobs.plan, progress
        self.scalars: dict[Job, Scalars] = {}
        self.shares: dict[Job, float] = {}

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any
    ) -> None:
        job = self.running[trial.trial_id]
        if FAILURE in result:
            self._end(trial)
            return self._fail(job, result[FAILURE])
        if job not in self.scalars:
            self.scalars[job] = Scalars(job)
        self.scalars[job].write(result)
        updates = job.candidate.settings.updates
        share = 1.0 if result["done"] else result["update"] / updates
        self.progress.advance((share - self.shares.get(job, 0.0)) * len(job.seeds))
        self.shares[job] = share
        state = result.pop(STATE).take() if STATE in result else {}
        if result["done"]:
            self._store(job, section(state, "monitor"), pruned=not result[FINISHED])
            self._end(trial)
            self.plan.finish(job)
        elif section(state, "resume"):
            job.track.store.save_checkpoint(job.slot, job.seeds, state)

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        job = self.running[trial.trial_id]
        if state := job.track.store.checkpoint(job.slot, job.seeds):
            trial.config["_resume"] = Shipped(state)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        if job := self.running.get(trial.trial_id):
            self._end(trial)
            # `trial.get_error()` looks in storage, where Tune has not yet copied the file.
            last = Path(trial.error_file).read_text().rpartition("Failure #")[2].partition("\n")[2]
            self._fail(job, f"its worker was lost {RETRIES + 1} times.\n{last}")

    def _fail(self, job: Job, reason: str) -> None:
        if job.track.point not in self.plan.failures:
            self.progress.failed(job, reason)
        self.plan.fail(job, reason)

    def _store(self, job: Job, outcome: Arrays, pruned: bool) -> None:
        outcome = with_test_curve(job.track.study, job.candidate, job.scene, outcome)
        labels = {"seed": np.array(job.seeds), "pruned": np.full(len(job.seeds), pruned)}
        job.track.store.save(job.slot, job.seeds, outcome | labels)

    def _end(self, trial: Any) -> None:
        if scalars := self.scalars.pop(self.running.pop(trial.trial_id), None):
            scalars.close()


def sweep(plan: Plan, progress: Progress, callbacks: Sequence[Any] = ()) -> None:
    """Returns when the plan is finished, or on Ctrl-C. Its jobs must share one trainable."""
    jobs = _Jobs(plan)
    prunes = any(track.study.settings.search.asha for track in plan.tracks)
    with _quiet_tune(prunes, waiting_trials(plan)) as scratch:
        tune.run(
            trainable_for(plan.tracks[0].point.settings),
            name="sweep",
            search_alg=jobs,
            scheduler=FoldPruner(plan, jobs.running) if prunes else None,
            num_samples=-1,
            reuse_actors=True,
            max_failures=RETRIES,
            raise_on_failed_trial=False,
            callbacks=[_Recorder(jobs, progress), *callbacks],
            trial_name_creator=lambda trial: trial.config["_name"],
            trial_dirname_creator=lambda trial: trial.trial_id,
            storage_path=scratch,
            verbose=0,
        )


@contextmanager
def _quiet_tune(prunes: bool, waiting: int) -> Iterator[str]:
    """Tune's own files go to a scratch folder: they hold pickles, and nothing reads them back."""
    defaults = {
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
        "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
        "RAY_AIR_NEW_OUTPUT": "0",
        "TUNE_MAX_PENDING_TRIALS_PG": str(waiting),
    }
    if not prunes:  # A trial then runs on while the driver is busy with other trials' results.
        defaults |= {"TUNE_RESULT_BUFFER_LENGTH": "1000", "TUNE_RESULT_BUFFER_MIN_TIME_S": "1"}
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("ray.tune", "ray.rllib"))}
    actor_class = cache(ray.remote)
    with (
        # Tune gives its actors a runtime environment, so each would need a new process, and
        # seconds of imports, where Ray has one waiting.
        attribute(_ActorClassCache, "get", lambda _, trainable: actor_class(trainable)),
        environment({name: os.environ.get(name, value) for name, value in defaults.items()}),
        tempfile.TemporaryDirectory(prefix="pgsl-tune-", ignore_cleanup_errors=True) as scratch,
    ):
        try:
            for logger in loggers:
                logger.setLevel(logging.CRITICAL)
            yield scratch
        finally:
            for logger, level in loggers.items():
                logger.setLevel(level)
