"""From logits to the distribution that is sampled, with either form of epsilon."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from rllib_pgsl.settings.training import Training

_ACT_GREEDILY = ("supervised", "imitation")


@dataclass
class Policy:
    """Constant tensors of shape [agents, actions, ...], each computed when first read."""

    logits: Tensor
    epsilon: float = 0.0
    greedy: bool = False

    @classmethod
    def of(cls, logits: Tensor, options: Training, update: int) -> "Policy":
        greedy = options.epsilon_form == "greedy" or options.method in _ACT_GREEDILY
        return cls(logits.detach(), options.epsilon_at(update), greedy)

    @cached_property
    def pi(self) -> Tensor:
        """The network's probabilities."""
        return self.logits.softmax(1)

    @cached_property
    def mu(self) -> Tensor:
        """The probabilities that actions are drawn from."""
        chosen = one_hot(argmax(self.logits), self.logits) if self.greedy else self.pi
        if not self.epsilon:
            return chosen
        return (1 - self.epsilon) * chosen + self.epsilon / self.logits.shape[1]

    @property
    def optimised(self) -> Tensor:
        """The policy whose gradient is taken. An argmax has none, which is why it is biased."""
        return self.pi if self.greedy else self.mu

    def sample(self, draws: Tensor) -> Tensor:
        """[agents, 1, ...] Actions, by inverting the cumulative distribution at uniform draws."""
        if self.greedy and not self.epsilon:
            return argmax(self.logits)
        below = self.mu.narrow(1, 0, self.mu.shape[1] - 1).cumsum(1) <= draws
        return below.sum(1, keepdim=True)


def argmax(scores: Tensor) -> Tensor:
    """Over actions, keeping that axis. `Tensor.argmax` is 20 times slower off the last axis."""
    return scores.max(1, keepdim=True).indices


def one_hot(actions: Tensor, like: Tensor) -> Tensor:
    """[agents, 1, ...] actions as rows of the shape of `like`."""
    return torch.zeros(like.shape, dtype=like.dtype, device=like.device).scatter_(1, actions, 1.0)
