"""Our environment alone, as another library would step it."""

import gymnasium
import numpy as np

from rllib_pgsl import ENV_NAME


class Stepping:
    def __init__(self, env_config, envs, mode):
        self.env = gymnasium.make_vec(ENV_NAME, envs, mode, **env_config)

    def start(self, seed, updates):
        self.env.reset(seed=seed)
        choices = self.env.single_action_space.n
        self.actions = np.random.default_rng(seed).integers(
            choices, size=(updates, self.env.num_envs)
        )

    def train(self):
        for actions in self.actions:
            self.env.step(actions)
        return self.actions.size
