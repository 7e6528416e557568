"""Trains whatever a run folder still lacks. Ray starts only if something is lacking."""

from collections.abc import Callable, Sequence
from importlib import import_module
from threading import Thread
from typing import Any, NamedTuple

from rllib_pgsl.errors import IncompleteRunError
from rllib_pgsl.experiment.sweep.plan import Plan, Search
from rllib_pgsl.experiment.sweep.progress import Progress

_FOR_TRIALS = ("rllib_pgsl.rllib.trial",)


class Launch(NamedTuple):
    """Where trials run, and who hears of them."""

    address: str | None = None
    callbacks: Sequence[Any] = ()
    progress: bool = True


def train(
    searches: Sequence[Search], launch: Launch, begin: Callable[[], None] = lambda: None
) -> None:
    """Train every agent that is not yet stored. Searches of several studies share one Ray.

    `begin` is called once nothing can refuse the run, just before the first trial.
    """
    groups: dict[bool, list[Search]] = {}
    for search in searches:  # One Tune run takes one kind of trainable.
        groups.setdefault(search.point.settings.traits.built_in, []).append(search)
    # A user's logger takes a trial to be one setting.
    plans = [Plan(group, mixes=not launch.callbacks) for group in groups.values()]
    stores = list({search.store for search in searches})
    total = sum(plan.expected_agents() for plan in plans)

    def incomplete(cause: str) -> IncompleteRunError:
        stored = sum(len(store.stored) for store in stores)
        return IncompleteRunError(
            f"{cause}\nThe run is not complete: {stored:,} of {total:,} agents are stored in "
            f"{stores[0].folder.path}. Run the same command again to resume."
        )

    try:
        unfinished = [plan for plan in plans if plan.has_trial()]
        with Progress(
            total, sum(len(store.stored) for store in stores), launch.progress
        ) as progress:
            _sweep_all(unfinished, launch, progress, begin)
    except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into SystemExit.
        raise incomplete("Interrupted.") from None
    except OSError as error:
        raise incomplete(f"Cannot write results: {error}.") from error
    if failures := list(dict.fromkeys(each for plan in plans for each in plan.failures.values())):
        others = [reason.partition("\n")[0] for reason in failures[1:]]
        raise incomplete(
            "\n".join(f"Failed: {each.strip()}" for each in [failures[0], *others[:9]])
        )


def _sweep_all(
    plans: Sequence[Plan], launch: Launch, progress: Progress, begin: Callable[[], None]
) -> None:
    if not plans:
        return
    from rllib_pgsl.rllib.runtime import ray_session

    # Starting Ray is mostly waiting, and torch takes as long to load, here and in each worker.
    loading = Thread(target=import_module, args=["torch"])
    loading.start()
    with ray_session(
        launch.address, preload=_FOR_TRIALS, log_to_driver=False, logging_level="ERROR"
    ):
        loading.join()
        from ray.tune import TuneError

        from rllib_pgsl.experiment.sweep.capacity import check_resources
        from rllib_pgsl.experiment.sweep.tuning import sweep

        for plan in plans:
            check_resources(plan)
        begin()
        for plan in plans:
            plan.start_clock()
            try:
                sweep(plan, progress, launch.callbacks)
            except TuneError as error:  # It wraps whatever a callback raises, a full disk too.
                raise error.__context__ or error from None
            if not plan.finished:  # Tune returns normally from Ctrl-C.
                raise KeyboardInterrupt
