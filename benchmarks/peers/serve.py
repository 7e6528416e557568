"""A worker: holds trainers, and runs one request at a time. A line of JSON in, a line out.

A trainer is made from its settings. `start(seed, updates)` gives it fresh agents, and then each
`train()` runs that many updates and returns the steps trained on, over all of its agents.
"""

import json
import os
import sys
import time
from pkgutil import resolve_name


def timed(trainer, seconds=0, clock="perf_counter"):
    """Train once, and then again until `seconds` have passed."""
    now = getattr(time, clock)
    started = now()
    steps = trainer.train()
    while now() - started < seconds:
        steps += trainer.train()
    return steps, now() - started


def main(environment):
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Libraries print.
    if environment == "ours":
        import rllib_pgsl

        rllib_pgsl.start_ray()  # Before pinning, so that its daemons stay off the timed core.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    trainers = {}
    for line in sys.stdin:
        key, action, given = json.loads(line)
        reply = None
        if action == "make":
            make = resolve_name(f"benchmarks.peers.trainers.{given.pop('kind')}")
            trainers[key] = make(**given)
        elif action == "timed":
            reply = timed(trainers[key], **given)
        else:
            reply = getattr(trainers[key], action)(**given)
        print(json.dumps(reply, default=lambda array: array.tolist()), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
