"""The distribution over discrete actions, with either form of epsilon."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor

from rllib_pgsl.learning.agents import Agents


@dataclass(frozen=True)
class Policy:
    """Tensors are [agents, actions, steps]. Only `log_prob` carries a gradient."""

    logits: Tensor
    epsilon: Tensor | None = None
    """[agents, 1, 1]"""
    greedy: bool = False

    @classmethod
    def of(cls, logits: Tensor, agents: Agents, update: int, some: slice = slice(None)) -> "Policy":
        """The policy at an update, of the agents or of `some` of them."""
        epsilon = agents.at("epsilon", update)
        return cls(
            logits, epsilon if epsilon is None else epsilon[some], agents.options.acts_greedily
        )

    def log_prob(self, actions: Tensor | None = None) -> Tensor:
        """`log pi` of the actions [agents, listed, steps], or else of every action."""
        log_pi = self.logits.log_softmax(1)
        return log_pi if actions is None else log_pi.gather(1, actions)

    @cached_property
    def pi(self) -> Tensor:
        """The network's probabilities."""
        return self.logits.detach().softmax(1)

    @cached_property
    def mu(self) -> Tensor:
        """The probabilities that actions are drawn from."""
        chosen = self.one_hot(argmax(self.logits)[:, 0]) if self.greedy else self.pi
        if self.epsilon is None:
            return chosen
        return ((1 - self.epsilon) * chosen).add_(self.epsilon / self.logits.shape[1])

    @property
    def optimised(self) -> Tensor:
        """The policy whose gradient is taken. An argmax has none, which is why it is biased."""
        return self.pi if self.greedy else self.mu

    def sample(self, draws: Tensor) -> Tensor:
        """[agents, 1, steps] Actions, by inverting the cumulative distribution at uniform draws."""
        below = self.mu[:, :-1].cumsum(1) <= draws
        return below.sum(1, keepdim=True)

    def one_hot(self, actions: Tensor, weight: Tensor | None = None) -> Tensor:
        """[agents, steps] actions, each as a column that holds 1, or else its `weight`."""
        marks: Any = 1.0 if weight is None else weight[:, None]
        return self.logits.new_zeros(self.logits.shape).scatter_(1, actions[:, None], marks)


def argmax(scores: Tensor) -> Tensor:
    """Over actions, keeping that axis. `Tensor.argmax` is 20 times slower off the last axis."""
    return scores.detach().max(1, keepdim=True).indices
