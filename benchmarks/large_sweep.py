"""2,000 agents: the driver's memory and time, and disk. Run `python -m benchmarks.large_sweep`."""

import tempfile
import time

import numpy as np
import psutil
from ray import tune

from rllib_pgsl import run

SETTINGS = {
    "data": {"source": "synthetic:planted?bars=4439"},
    "split": {"folds": 1, "refit": False},
    "seeds": 10,
    "updates": 100,
    "grid": {"lr": np.geomspace(1e-4, 1e-2, 50).tolist(), "epsilon": [0, 0.05, 0.1, 0.25]},
}


class Meter(tune.Callback):
    def __init__(self):
        self.samples, self.training = [], 0.0

    def on_trial_complete(self, iteration, trials, trial, **_):
        # The main thread's time: it alone runs Tune's loop, so it is what a cluster saturates.
        self.samples.append(
            (time.monotonic(), time.thread_time(), psutil.Process().memory_info().rss)
        )
        self.training += trial.last_result["time_total_s"]


if __name__ == "__main__":
    meter = Meter()
    with tempfile.TemporaryDirectory() as out:
        result = run(SETTINGS, out=out, callbacks=[meter])
        disk = sum(path.stat().st_blocks * 512 for path in result.path.rglob("*"))
        agents = len(result.trials)
    wall, busy, memory = np.array(meter.samples).T
    trials, each = len(wall), meter.training / len(wall)
    driver = (busy[-1] - busy[10]) / (trials - 11)
    print(f"{agents:,} agents in {trials} trials, in {result.summary['seconds']:.0f} s.")
    shares = ", ".join(
        f"{memory[int(s * (trials - 1))] / 1e6:.0f}" for s in (0.1, 0.25, 0.5, 0.75, 1)
    )
    print(f"Driver memory after 10%, 25%, 50%, 75% and 100% of the trials: {shares} MB.")
    print(f"Disk: {disk / agents / 1e3:.0f} KB an agent, report included.")
    print(
        f"Each trial trained for {each:.2f} s, and took {driver * 1e3:.0f} ms of the driver's time."
    )
    print(f"So one driver can feed about {each / driver:.0f} cores of such trials.")
