"""Stable-Baselines3's A2C, on a natively vectorised market."""

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import A2C
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.peers.trainers.tables import as_ours, read

torch.distributions.Distribution.set_default_validate_args(False)


class Markets(VecEnv):
    def __init__(self, tables, envs):
        self.features, self.rewards, self.first_rows = read(tables, envs)
        self.infos = [{}] * envs
        observations = spaces.Box(-np.inf, np.inf, self.features.shape[1:], np.float32)
        super().__init__(envs, observations, spaces.Discrete(self.rewards.shape[1]))

    def reset(self):
        self.rows = self.first_rows
        return self.features[self.rows]

    def step_async(self, actions):
        self.paid = self.rewards[self.rows, actions]

    def step_wait(self):
        self.rows = (self.rows + 1) % len(self.features)
        return self.features.take(self.rows, axis=0), self.paid, self.rows == 0, self.infos

    def get_attr(self, *args, **kwargs):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr  # Abstract, and never needed.


class StableBaselines:
    def __init__(self, tables, hidden, batch, envs, lr, gamma):
        self.env, self.batch = Markets(tables, envs), batch
        self.settings = {
            "n_steps": batch // envs,
            "learning_rate": lr,
            "gamma": gamma,
            "gae_lambda": 0.95,
            "use_rms_prop": False,
            "policy_kwargs": {
                "net_arch": {"pi": hidden, "vf": hidden},
                "activation_fn": torch.nn.ReLU,
                "optimizer_kwargs": {"fused": True},
            },
        }

    def start(self, seed, updates):
        self.model = A2C("MlpPolicy", self.env, seed=seed, device="cpu", **self.settings)
        self.model.set_logger(Logger(None, []))
        self.updates = updates

    def train(self):
        before = self.model.num_timesteps
        self.model.learn(self.updates * self.batch, log_interval=None, reset_num_timesteps=False)
        return self.model.num_timesteps - before

    def weights(self):
        policy = self.model.policy
        layers = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
        return as_ours((layer.weight[None], layer.bias[None]) for layer in layers)
