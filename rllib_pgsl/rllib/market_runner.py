"""Batched market rollouts, on the local runner or spread over remote ones."""

from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

from rllib_pgsl.learning.batch import Batch
from rllib_pgsl.learning.network import ALL, Network
from rllib_pgsl.learning.rollout import Play, Rollouts
from rllib_pgsl.market.factory import load_periods
from rllib_pgsl.rllib.runners import ask


class MarketRunner(SingleAgentEnvRunner):
    """The standard runner, which still serves `evaluate()`, with batched episodes besides."""

    batched = True

    @cached_property
    def rollouts(self) -> Rollouts:
        config = self.config
        options = config.options()
        if self.worker_index:
            options = options.model_copy(update={"device": "cpu"})
        market = load_periods(config.env_config["periods"]).train
        return Rollouts(market, options, config.agent_seeds, config.fold)

    def play(
        self, weights: dict[str, np.ndarray], update: int, agents: slice, episodes: slice
    ) -> list[np.ndarray]:
        network = self.module.network
        network.load(weights)
        windows = self.rollouts.windows(update, agents, episodes)
        play = self.rollouts.play(network, update, windows, agents, episodes)
        return [each.numpy() for each in play if each is not None]


def sample(runners: Any, network: Network, update: int) -> Batch:
    """One update's batch. Remote runners each take a share of the seeds, or of the episodes."""
    rollouts: Rollouts = runners.local_env_runner.rollouts
    workers = runners.healthy_worker_ids()
    if not workers:
        return rollouts.sample(network, update)
    episodes = rollouts.options.episodes_per_update
    by_agent = network.agents >= episodes
    total = max(network.agents, episodes)
    edges = np.linspace(0, total, min(len(workers), total) + 1).astype(int)
    shares = [slice(*map(int, pair)) for pair in pairwise(edges)]
    weights = network.export()
    calls = [
        partial(_play, weights, update, *((share, ALL) if by_agent else (ALL, share)))
        for share in shares
    ]
    parts = ask(runners, calls)
    if len(parts) < len(calls):
        raise ConnectionError("A remote env runner was lost.")
    joined = (np.concatenate(each, 0 if by_agent else -1) for each in zip(*parts, strict=True))
    play = Play(*(torch.from_numpy(each).to(network.device) for each in joined))
    return rollouts.settle(play, update, rollouts.windows(update))


def _play(
    weights: dict[str, np.ndarray], update: int, agents: slice, episodes: slice, runner: Any
) -> list[np.ndarray]:
    return runner.play(weights, update, agents, episodes)
