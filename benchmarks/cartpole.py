"""Steps to a mean return of 475 on CartPole-v1. Run `python -m benchmarks.cartpole`.

Training stops when the last 100 or so training episodes average 475. The agent then plays 100
more by argmax, in plain Gymnasium.
"""

import gymnasium
import numpy as np
import torch

from benchmarks.peers.results import table
from rllib_pgsl import PGSLConfig

TARGET, EPISODES, MOST_STEPS, SEEDS = 475, 100, 2_000_000, range(3)
SETTINGS = {
    "reinforce": {"lr": 0.003, "baseline": "running"},
    "a2c": {"lr": 0.003, "normalize_advantages": True},
    "ppo": {"lr": 0.002, "normalize_advantages": True},
}


def fresh_return(module):
    envs = gymnasium.make_vec("CartPole-v1", EPISODES)
    observations, playing, total = envs.reset(seed=12345)[0], np.ones(EPISODES, bool), 0
    while playing.any():
        logits = module.forward_inference({"obs": torch.tensor(observations)})["action_dist_inputs"]
        observations, rewards, terminated, truncated, _ = envs.step(logits.argmax(1).numpy())
        total += rewards[playing].sum()
        playing &= ~(terminated | truncated)
    return total / EPISODES


def solve(method, seed):
    config = PGSLConfig().environment("CartPole-v1").debugging(seed=seed)
    config.training(method=method, train_batch_size=2048, **SETTINGS[method])
    algorithm = config.env_runners(num_envs_per_env_runner=16).build_algo()
    returns, steps = [0] * EPISODES, 0
    while np.mean(returns[-EPISODES:]) < TARGET and steps < MOST_STEPS:
        sampled = algorithm.train()["env_runners"]
        returns += [sampled.get("episode_return_mean")] * int(sampled["num_episodes"])
        steps = sampled["num_env_steps_sampled_lifetime"]
    means = np.mean(returns[-EPISODES:]), fresh_return(algorithm.get_module())
    algorithm.stop()
    return method, str(seed), f"{steps:,.0f}", *(f"{mean:.0f}" for mean in means)


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = [solve(method, seed) for method in SETTINGS for seed in SEEDS]
    print(table(("Method", "Seed", "Steps", "Training return", "Fresh return"), rows))
