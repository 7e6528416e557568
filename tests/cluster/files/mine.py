"""A user's own code. It also lets the tests watch trials, and stop them half way."""

import socket
import time
import traceback
from pathlib import Path

import torch

from rllib_pgsl.methods import by_advantage


def clipped(batch, policy, options):
    with (Path.home() / "updates.txt").open("a") as log:
        print(options.lr, options.epsilon, batch.update, file=log)
    hold = Path.home() / "hold"
    if hold.exists() and batch.update == 0:
        time.sleep(2)  # Tune then sends the first checkpoint without waiting for a second.
    while hold.exists() and batch.update == 15:
        time.sleep(0.1)
    return by_advantage(batch, policy, options).clamp(-1, 1)


class Fragile(torch.nn.Linear):
    """Raises once a rollout worker plays an episode with it, and nowhere else."""

    def forward(self, observations):
        callers = {(Path(each.filename).stem, each.name) for each in traceback.extract_stack()}
        if ("market_runner", "_act") in callers:
            raise ValueError(f"no rollouts on the {socket.gethostname()}")
        return super().forward(observations)
