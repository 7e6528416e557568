"""From a checkpoint of RLlib's own DQN to a verdict on the period that it never saw.

python examples/dqn_to_score.py
python examples/dqn_to_score.py --fresh "synthetic:planted?seed=1"
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.dqn import DQNConfig

import rllib_pgsl

COSTS = {"fee_bps": 1, "lag": 1}


def train(data: str, iterations: int, checkpoint: Path) -> None:
    # This writes the training period's scaler into the config, and so into the checkpoint.
    env_config = rllib_pgsl.env_config(
        data=data, validation=0.3, market=COSTS | {"reward": "scaled_return"}
    )
    algorithm = (
        DQNConfig()
        .environment(rllib_pgsl.ENV_NAME, env_config=env_config)
        .env_runners(rollout_fragment_length=32)
        .training(gamma=0.5, lr=0.003, train_batch_size_per_learner=128, epsilon=0.5)
        .rl_module(model_config={"fcnet_hiddens": [16], "head_fcnet_hiddens": [16]})
        .reporting(min_time_s_per_iteration=0)
        .debugging(seed=0)
        .build_algo()
    )
    for _ in range(iterations):
        algorithm.train()
    algorithm.save_to_path(checkpoint)
    algorithm.stop()


def judge(checkpoint: Path, fresh: str | None, out: Path) -> rllib_pgsl.Result:
    algorithm = Algorithm.from_checkpoint(str(checkpoint))
    module, env_config = algorithm.get_module(), algorithm.config.env_config

    def policy(observation: np.ndarray) -> int:
        return int(module.forward_inference({"obs": torch.tensor(observation)[None]})["actions"])

    positions = rllib_pgsl.positions_of(policy, env_config, fresh or "validation")
    algorithm.stop()
    return rllib_pgsl.score(positions, data=fresh or env_config["data"], market=COSTS, out=out)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train DQN, restore it, and score it.")
    parser.add_argument("--data", default="synthetic:planted", help="Any price source.")
    parser.add_argument("--fresh", help="Other prices to score on, in place of the held-out ones.")
    parser.add_argument("--iterations", type=int, default=8, help="Each is 1,000 steps.")
    parser.add_argument("--out", type=Path, default=Path("runs/dqn"))
    args = parser.parse_args()

    rllib_pgsl.start_ray()
    out = args.out.expanduser().resolve()
    train(args.data, args.iterations, out / "checkpoint")
    print(judge(out / "checkpoint", args.fresh, out / "score"))


if __name__ == "__main__":
    main()
