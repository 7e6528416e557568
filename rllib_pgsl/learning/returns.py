"""Returns and advantages. All shapes are [agents, steps]."""

import torch
from torch import Tensor

from rllib_pgsl.learning.batch import Batch
from rllib_pgsl.learning.scan import discounted_sums


def rewards_to_go(batch: Batch, gamma: float) -> Tensor:
    return discounted_sums(batch.rewards, batch.ends, gamma)


def episode_rewards(batch: Batch) -> Tensor:
    """R(tau), at each step of tau."""
    if batch.episode_rewards is not None:
        return batch.episode_rewards
    episode = (batch.ends.cumsum(-1) - batch.ends.long()).expand_as(batch.rewards)
    totals = torch.zeros_like(batch.rewards).scatter_add_(1, episode, batch.rewards)
    return totals.gather(1, episode)


def advantages(batch: Batch, values: Tensor, gamma: float, lambda_: float) -> Tensor:
    """GAE. With lambda 0 it is `r + gamma V(s') - V(s)`, and with lambda 1 it is `G - V(s)`."""
    if batch.presence is not None:
        values = values * batch.presence
    tail = 0.0 if batch.tail_values is None else batch.tail_values
    next_values = torch.where(batch.ends, tail, values.roll(-1, -1))
    errors = batch.rewards + gamma * next_values - values
    return discounted_sums(errors, batch.ends, gamma * lambda_)
