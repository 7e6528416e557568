"""Steps and seconds to a mean return of 475 on CartPole-v1. Run `python -m benchmarks.cartpole`.

The mean is RLlib's `episode_return_mean`, over the last 100 training episodes.
"""

import time

import torch

from benchmarks.peers.results import table
from rllib_pgsl import PGSLConfig

TARGET, MOST_STEPS, SEEDS = 475, 2_000_000, range(3)
SETTINGS = {
    "reinforce": {"lr": 0.003, "baseline": "running"},
    "a2c": {"lr": 0.003, "normalize_advantages": True},
    "ppo": {"lr": 0.002, "normalize_advantages": True},
}


def solve(method, seed):
    config = PGSLConfig().environment("CartPole-v1").debugging(seed=seed)
    config.training(method=method, train_batch_size=2048, **SETTINGS[method])
    algorithm, started = (
        config.env_runners(num_envs_per_env_runner=16).build_algo(),
        time.monotonic(),
    )
    mean = steps = 0
    while not mean >= TARGET and steps < MOST_STEPS:
        result = algorithm.train()
        mean = result["env_runners"].get("episode_return_mean", 0)
        steps = result["num_env_steps_sampled_lifetime"]
    algorithm.stop()
    return method, str(seed), f"{mean:.0f}", f"{steps:,.0f}", f"{time.monotonic() - started:.1f}"


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = [solve(method, seed) for method in SETTINGS for seed in SEEDS]
    print(table(("Method", "Seed", "Mean return", "Steps", "Seconds"), rows))
