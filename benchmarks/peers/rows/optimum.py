"""Seconds of training, for one agent, to 90% of the planted market's best Sharpe on unseen bars.

`python -m benchmarks.peers.rows.optimum [NAME ...]` tunes again, and prints `TUNED`.
"""

import sys
from itertools import product
from math import inf
from statistics import median

from benchmarks.peers.bench import Bench, progress
from benchmarks.peers.entrants import OURS, ours, peer
from benchmarks.peers.results import Check, ratios, spread, table
from benchmarks.peers.work import Problem
from rllib_pgsl.methods import METHODS

_BARS, _SHARE = 5000, 0.9
_ROWS = _BARS - 12  # Less the warm-up and the lag.
_MOST_UPDATES, _MOST_SECONDS = 100, 8
_TUNING_MARKETS = (101, 102)  # The benchmark's own count up from 0.
_GRID = {"lr": (0.03, 0.01, 0.003), "gamma": (0.0, 0.5), "batch": (512, 2048)}
TUNED = {
    "supervised": {"lr": 0.01, "gamma": 0.5, "batch": 2048},
    "exact": {"lr": 0.03, "gamma": 0.5, "batch": 2048},
    "reinforce": {"lr": 0.03, "gamma": 0.0, "batch": 2048},
    "a2c": {"lr": 0.03, "gamma": 0.5, "batch": 2048},
    "ppo": {"lr": 0.01, "gamma": 0.5, "batch": 2048},
    "imitation": {"lr": 0.03, "gamma": 0.5, "batch": 2048},
    "stable-baselines3": {"lr": 0.03, "gamma": 0.5, "batch": 2048},
    "rllib-ppo": {"lr": 0.03, "gamma": 0.0, "batch": 512},
    "rejax": {"lr": 0.01, "gamma": 0.5, "batch": 512},
    "rllib-pg": {"lr": 0.01, "gamma": 0.5, "batch": 512},
    "rllib-a2c": {"lr": 0.03, "gamma": 0.0, "batch": 512},
}


def _entrant(problem, name, lr, gamma, batch):
    if name in OURS:
        return ours(problem, name, {"episode_length": batch}, lr=lr, gamma=gamma)
    fragment = 32 if name in METHODS else 2 if name == "stable-baselines3" else 8  # The fastest.
    return peer(problem, name, lr=lr, gamma=gamma, batch=batch, envs=batch // fragment)


def _time_to_target(bench, problem, seed, name, settings, cap=_MOST_SECONDS, **timing):
    """Updates and seconds, or `inf`. rejax's compiling is left out.

    A first run is scored after each update. The same run is then timed in one call, so that
    nobody pays for the pauses.
    """
    entrant = _entrant(problem, name, **settings)
    trainer = entrant.make(bench)

    def arrived():
        return problem.score(trainer("weights"))[0] >= _SHARE * problem.optimum

    trainer("start", seed=seed, updates=1)
    updates = seconds = 0
    while not (updates and arrived()):
        if updates == _MOST_UPDATES or seconds > cap:
            return inf, inf
        updates += 1
        seconds += trainer("timed", **timing)[1]
    if entrant.updates > 1:  # The built-ins take a call for each update in any case.
        trainer("start", seed=seed, updates=updates)
        seconds = trainer("timed", **timing)[1]
        if not arrived():
            raise RuntimeError(f"{name} learned less when run again with the same seed.")
    return updates, seconds


def time_to_optimum(bench):
    updates, seconds = ({name: [] for name in TUNED} for _ in range(2))
    for seed in range(bench.repeats):
        progress(f"Training to the optimum, market {seed + 1} of {bench.repeats}")
        problem = Problem(bench.folder, _BARS, seed)
        for name, settings in TUNED.items():
            count, spent = _time_to_target(bench, problem, seed, name, settings)
            updates[name].append(count)
            seconds[name].append(spent)
    bench.figures["to_optimum"] = {"updates": updates, "seconds": seconds}
    width = {size: -(-_ROWS // -(-_ROWS // size)) for size in _GRID["batch"]}  # Of our windows.
    batch = {
        name: width[each["batch"]] if name in OURS else each["batch"]
        for name, each in TUNED.items()
    }
    steps = {name: [count * batch[name] for count in updates[name]] for name in TUNED}
    rows = [
        (name, spread(updates[name]), spread(steps[name]), spread(seconds[name])) for name in TUNED
    ]
    bench.details += [
        table(
            (
                "Trainer",
                f"Updates to {_SHARE:.0%} of Sharpe {problem.optimum:.2f}",
                "Steps",
                "Seconds",
            ),
            rows,
        ),
        f"Each repeat is another market. inf: not within {_MOST_UPDATES} updates and "
        f"{_MOST_SECONDS} s. rejax's compiling is left out.",
    ]
    ranked = sorted(TUNED, key=lambda name: median(seconds[name]))
    best = next(name for name in ranked if name in OURS)
    rival = next(name for name in ranked if name not in OURS)
    shares = ratios([median(seconds[best])], [median(seconds[rival])])
    yield Check(f"Seconds to {_SHARE:.0%} of the optimum: {best} / {rival}", shares, at_most=0.1)


def _tune(bench, name):
    """The grid's point with the least processor time, which other work on the machine spares."""
    problems = {seed: Problem(bench.folder, _BARS, seed) for seed in _TUNING_MARKETS}
    best, least = None, inf
    for point in product(*_GRID.values()):
        settings, total = dict(zip(_GRID, point, strict=True)), 0
        for seed, problem in problems.items():
            cap = min(_MOST_SECONDS, least - total + 0.5)  # The extra is for the pauses.
            updates, seconds = _time_to_target(
                bench, problem, seed, name, settings, cap, clock="process_time"
            )
            progress(f"{name} {settings}: {updates} updates, {seconds:.3g} s")
            total += seconds
            if total >= least:
                break
        else:
            best, least = settings, total
    return best


if __name__ == "__main__":
    with Bench(repeats=1) as tuning:
        for each in sys.argv[1:] or TUNED:
            print(f'"{each}": {_tune(tuning, each)},', flush=True)
