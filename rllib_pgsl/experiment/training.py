"""Trains whatever a run folder still lacks. Ray starts only if something is lacking."""

from collections.abc import Callable, Sequence
from importlib import import_module
from threading import Thread
from typing import Any

from rllib_pgsl.errors import IncompleteRunError
from rllib_pgsl.experiment.plan import Plan, Track
from rllib_pgsl.experiment.progress import Progress
from rllib_pgsl.settings.training import BUILT_IN

_FOR_TRIALS = ("rllib_pgsl.rllib.trial",)


def train(
    tracks: Sequence[Track],
    address: str | None = None,
    callbacks: Sequence[Any] = (),
    show_progress: bool = True,
    begin: Callable[[], None] = lambda: None,
) -> None:
    """Tracks may come from several studies, which then share Ray and its actors.

    `begin` is called once nothing can refuse the run, just before the first trial.
    """
    groups: dict[bool, list[Track]] = {}
    for track in tracks:  # One Tune run takes one kind of trainable.
        groups.setdefault(track.point.settings.method in BUILT_IN, []).append(track)
    plans = [Plan(group) for group in groups.values()]
    stores = list({track.store for track in tracks})
    total = sum(plan.expected_agents() for plan in plans)

    def account(cause: str) -> IncompleteRunError:
        stored = sum(store.agents() for store in stores)
        return IncompleteRunError(
            f"{cause}\nThe run is not complete: {stored:,} of {total:,} agents are stored in "
            f"{stores[0].folder.path}. Run the same command again to resume."
        )

    try:
        unfinished = [plan for plan in plans if plan.has_job()]
        with Progress(total, sum(store.agents() for store in stores), show_progress) as progress:
            _sweep_all(unfinished, address, callbacks, progress, begin)
    except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into SystemExit.
        raise account("Interrupted.") from None
    except OSError as error:
        raise account(f"Cannot write results: {error}.") from error
    if failures := [reason for plan in plans for reason in plan.failures.values()]:
        others = [reason.partition("\n")[0] for reason in failures[1:]]
        raise account("\n".join(f"Failed: {each.strip()}" for each in [failures[0], *others[:9]]))


def _sweep_all(
    plans: Sequence[Plan],
    address: str | None,
    callbacks: Sequence[Any],
    progress: Progress,
    begin: Callable[[], None],
) -> None:
    if not plans:
        return
    from rllib_pgsl.rllib.runtime import ray_session

    # Starting Ray is mostly waiting, and torch takes as long to load, here and in each worker.
    loading = Thread(target=import_module, args=["torch"])
    loading.start()
    with ray_session(address, preload=_FOR_TRIALS, log_to_driver=False, logging_level="ERROR"):
        loading.join()
        from ray.tune import TuneError

        from rllib_pgsl.experiment.capacity import check_resources
        from rllib_pgsl.experiment.sweep import sweep

        for plan in plans:
            check_resources(plan)
        begin()
        for plan in plans:
            plan.start_clock()
            try:
                sweep(plan, progress, callbacks)
            except TuneError as error:  # It wraps whatever a callback raises, a full disk too.
                raise error.__context__ or error from None
            if not plan.finished:  # Tune returns normally from Ctrl-C.
                raise KeyboardInterrupt
