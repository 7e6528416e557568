"""Which trials are still to run. Finished ones are read back, so a rerun resumes.

A search is resumed by replaying it: its draws depend only on its seed and on stored results.
"""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from rllib_pgsl.experiment.folds import Fold
from rllib_pgsl.experiment.study import Scene, Study
from rllib_pgsl.settings.candidates import Candidate
from rllib_pgsl.store.trials import Slot, TrialStore

if TYPE_CHECKING:
    from rllib_pgsl.experiment.search import Draws


@dataclass(eq=False)
class Track:
    """One fold at one point of the grid. Its search hears of no other fold's results."""

    study: Study
    store: TrialStore
    fold: Fold
    point: Candidate
    rounded_draws: int = 0
    tried: dict[str, Candidate] = field(default_factory=dict)
    pending: int = 0
    draws: "Draws | None" = None

    @property
    def shuffles(self) -> range:
        """0 stands for the real returns."""
        return range(1 + self.study.settings.shuffles * (self.fold == self.study.last_tested))

    def propose(self) -> list[Candidate]:
        """The next settings to try. None are left when it gives none."""
        search = self.study.settings.search
        if not search.space:
            return [] if self.tried else [self.point]
        # Imported late, so that a grid can start Ray while torch is still loading.
        from rllib_pgsl.experiment.scores import score
        from rllib_pgsl.experiment.search import Draws

        if self.draws is None:
            self.draws = Draws(search, self.point, self.rounded_draws)
        return self.draws.next(lambda each: score(self.study, self.store, each, self.fold).valid)

    def jobs(self, candidate: Candidate) -> list["Job"]:
        settings = candidate.settings
        slots = [Slot(candidate.id, self.fold.index, shuffle) for shuffle in self.shuffles]
        return [
            Job(self, candidate, slot, seeds)
            for slot in slots
            for seeds in self.store.missing(slot, settings.seeds, settings.batch_of_seeds)
        ]


@dataclass(frozen=True, eq=False)
class Job:
    """One Tune trial: a batch of seeds of one setting on one fold."""

    track: Track
    candidate: Candidate
    slot: Slot
    seeds: range

    @cached_property
    def scene(self) -> Scene:
        return Scene.of(self.candidate, self.track.fold, self.slot.shuffle)

    def __str__(self) -> str:
        shuffle = f", shuffle {self.slot.shuffle}" if self.slot.shuffle else ""
        seeds = f"seeds {self.seeds.start}-{self.seeds.stop - 1}"
        return f"{self.candidate.name}, fold {self.slot.fold}{shuffle}, {seeds}"


def make_tracks(study: Study, store: TrialStore, rounded_draws: int = 0) -> list[Track]:
    return [Track(study, store, fold, point, rounded_draws) for fold, point in study.tracks]


class Plan:
    """Hands out jobs, taking the tracks in turn so that a time budget is shared evenly."""

    def __init__(self, tracks: Iterable[Track]) -> None:
        self.tracks = list(tracks)
        self.outstanding = 0
        self.failures: dict[Candidate, str] = {}
        self._ready, self._queue = deque(self.tracks), deque[Job]()
        self.start_clock()

    def start_clock(self) -> None:
        self._started = time.monotonic()

    def has_job(self) -> bool:
        while not self._queue and self._ready:
            self._advance(self._ready.popleft())
        return bool(self._queue)

    def next_job(self) -> Job | None:
        if not self.has_job():
            return None
        self.outstanding += 1
        return self._queue.popleft()

    @property
    def finished(self) -> bool:
        return not self.has_job() and not self.outstanding

    def finish(self, job: Job) -> None:
        self.outstanding -= 1
        job.track.pending -= 1
        if not job.track.pending and job.track.study.settings.search.steered:
            self._ready.append(job.track)

    def fail(self, job: Job, reason: str) -> None:
        """The setting's other jobs would fail alike, so its tracks are dropped."""
        self.outstanding -= 1
        point = job.track.point
        self.failures.setdefault(point, f"{job}: {reason}")
        self._queue = deque(each for each in self._queue if each.track.point is not point)

    def expected_agents(self) -> int:
        """For the progress bar: how many agents the plan has, counting draws to come."""
        total = 0
        for track in self.tracks:
            settings = track.study.settings
            draws = settings.search.trials if settings.search.space else 1
            total += draws * settings.seeds * len(track.shuffles)
        return total

    def _advance(self, track: Track) -> None:
        proposed = [] if track.point in self.failures else track.propose()
        new = {each.id: each for each in proposed if each.id not in track.tried}
        jobs = [job for candidate in new.values() for job in track.jobs(candidate)]
        if not proposed or (jobs and self._out_of_time(track, new.values())):
            return
        track.tried |= new
        track.pending += len(jobs)
        self._queue += jobs
        if not (jobs and track.study.settings.search.steered):
            self._ready.append(track)

    def _out_of_time(self, track: Track, candidates: Iterable[Candidate]) -> bool:
        """A track's first draw always runs, and so does one that is partly stored."""
        budget = track.study.settings.search.time_budget_s
        if not budget or not track.tried or time.monotonic() - self._started < budget:
            return False
        return not any(track.store.seeds(Slot(each.id, track.fold.index)) for each in candidates)
