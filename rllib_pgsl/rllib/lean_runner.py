"""Sampling a Gymnasium environment with no connectors or episode objects, if none is needed."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core import COMPONENT_MODULE_TO_ENV_CONNECTOR
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.utils import force_list

from rllib_pgsl.errors import InputError
from rllib_pgsl.learning.policy import Policy
from rllib_pgsl.rllib import internals
from rllib_pgsl.rllib.module import Epsilon, as_features
from rllib_pgsl.rllib.steps import Steps

_EPISODE_HOOKS = ("created", "start", "step", "end")


def collect(weights: dict[str, Any] | None, update: int, runner: Any) -> tuple[Steps, Any]:
    """One runner's share of a batch, and its metrics."""
    if weights is not None:
        runner.set_state(weights)
    if isinstance(runner, LeanRunner) and runner.can_be_lean():
        return runner.sample_steps(update), runner.get_metrics()
    runner.set_state({COMPONENT_MODULE_TO_ENV_CONNECTOR: {Epsilon.__name__: {"update": update}}})
    return Steps.of_episodes(runner.sample()), runner.get_metrics()


def refuse_other_autoreset(runner: Any) -> None:
    """Require next-step autoreset. RLlib's loop, like ours, would otherwise drop steps."""
    envs, next_step = runner.env.unwrapped, gym.vector.AutoresetMode.NEXT_STEP
    # Gymnasium's own vector environments share one `metadata` among all of an environment's class.
    stated = getattr(envs, "autoreset_mode", runner.env.metadata.get("autoreset_mode", next_step))
    if (mode := gym.vector.AutoresetMode(stated)) != next_step:
        raise InputError(
            f"PGSLConfig: the environment's autoreset_mode is {mode.name}, under which RLlib "
            "loses steps. Make the vector environment with AutoresetMode.NEXT_STEP."
        )


class LeanRunner(SingleAgentEnvRunner):
    """The standard runner, with a loop several times faster for the plain case."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._agents = self.config.agents()
        self._first_seed = self.config.seed + (self.worker_index or 0)
        self._observations: np.ndarray | None = None

    def can_be_lean(self) -> bool:
        config = self.config
        hooks = [*(f"on_episode_{name}" for name in _EPISODE_HOOKS), "on_sample_end"]
        watched = any(
            getattr(config, f"callbacks_{hook}", None)
            or any(
                getattr(each, hook, None) is not getattr(RLlibCallback, hook)
                for each in force_list(config.callbacks_class)
            )
            for hook in hooks
        )
        customised = config.uses_other_module or internals.has_connectors(config)
        plain = isinstance(self.env.single_observation_space, gym.spaces.Box) and config.explore
        return plain and not (watched or customised or config.restart_failed_sub_environments)

    def sample(self, **kwargs: Any) -> Any:
        if self._observations is not None:  # The two loops share the environments.
            self._observations, kwargs["force_reset"] = None, True
        return super().sample(**kwargs)

    @torch.no_grad()
    def sample_steps(self, update: int) -> Steps:
        """This runner's share of a batch.

        For whole episodes, each environment finishes its last: keeping only the first to end
        would favour short ones.
        """
        envs, whole = self.env.env, self.config.batch_mode == "complete_episodes"
        if whole or self._observations is None:
            self._observations = envs.reset(seed=self._first_seed)[0]
            self._first_seed, self._over = None, np.zeros(self.num_envs, bool)
            self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        wanted = self.config.total_train_batch_size / (self.config.num_env_runners or 1)
        if self.config.rollout_fragment_length != "auto":
            wanted = self.config.rollout_fragment_length * self.num_envs
        rows, taken, episodes, retired = [], 0, [], np.zeros(self.num_envs, bool)
        while not retired.all() if whole else taken < wanted:
            seen, counts = self._observations, ~(self._over | retired)  # The others are resetting.
            features = as_features(torch.as_tensor(seen), envs.single_observation_space)
            policy = Policy.of(self.module.network.logits(features), self._agents, update)
            actions = policy.sample(torch.rand(self.num_envs))[0, 0].numpy()
            self._observations, rewards, terminated, truncated, _ = envs.step(actions)
            self._over = terminated | truncated
            rows.append(
                (seen, actions, rewards, terminated, self._over, counts, self._observations)
            )
            taken += counts.sum()
            episodes += self._count(rewards, counts)
            if whole and taken >= wanted:
                retired = retired | self._over
        internals.log_sample(self, int(taken), episodes)
        return _by_environment(rows)

    def _count(self, rewards: np.ndarray, counts: np.ndarray) -> list[tuple[int, float]]:
        """Add a step to each episode, and give the length and return of those that it ends."""
        self._returns += rewards * counts
        self._lengths += counts
        ended = []
        for index in np.flatnonzero(self._over & counts):
            ended.append((int(self._lengths[index]), float(self._returns[index])))
            self._returns[index] = self._lengths[index] = 0
        return ended


def _by_environment(rows: Sequence[tuple[Any, ...]]) -> Steps:
    seen, actions, rewards, terminated, ends, counts, after = (
        np.stack(column, 1) for column in zip(*rows, strict=True)
    )
    ends[:, -1] = True
    cut = ends & ~terminated & counts
    return Steps(
        seen[counts],
        actions[counts],
        rewards[counts],
        np.flatnonzero(ends[counts]),
        np.flatnonzero(cut[counts]),
        after[cut],
    )
