"""`learning` on a GPU, with no Ray. Run `python -m benchmarks.gpu [DEVICE]`."""

import sys
import time

import torch

from benchmarks.peers.results import number, table
from benchmarks.peers.trainers.bare import Bare
from benchmarks.peers.work import MARKET, PAPER_BARS, planted


def rate(device, method, seeds):
    env_config = {"data": planted(PAPER_BARS), "market": MARKET}
    trainer = Bare(env_config, method=method, seeds=seeds, gamma=0.5, device=device)
    trainer.start(seed=0, updates=25)
    trainer.train()
    trainer.weights()  # Copying them back waits for the device.
    started, steps = time.perf_counter(), trainer.train()
    trainer.weights()
    return steps / (time.perf_counter() - started)


if __name__ == "__main__":
    chosen = sys.argv[1] if sys.argv[1:] else "cuda"
    if chosen == "cuda" and not torch.cuda.is_available():
        sys.exit("torch sees no CUDA GPU here.")
    rows = [
        (method, str(seeds), number(rate(chosen, method, seeds)))
        for method in ("supervised", "a2c")
        for seeds in ((128, 512, 2048) if chosen == "cuda" else (8,))
    ]
    print(table(("Method", "Seeds", "Steps a second"), rows))
