"""What one update learns from, whichever runner gathered it."""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from rllib_pgsl.learning.backward_pass import Alternatives
from rllib_pgsl.learning.network import Outputs


@dataclass
class Batch:
    """Tensors are [agents, steps] unless noted. An axis of 1 is shared by all agents."""

    observations: Tensor
    """[agents, features, steps]"""
    actions: Tensor
    rewards: Tensor
    ends: Tensor
    """True on the last step of each episode or fragment."""
    episode_rewards: Tensor | None = None
    """R(tau) at each step of tau. None where it is just the sum of `rewards`."""
    tail_values: Tensor | None = None
    """V of the next observation where an episode was cut short rather than over; elsewhere 0."""
    presence: Tensor | None = None
    """How much each step counts, where not 1: 0 for padding, and after ruin."""
    alternatives: Alternatives | None = None
    """The actions not taken. For `supervised`, `exact` and `imitation`."""
    update: int = 0
    env_steps: np.ndarray | int = 0
    """Steps taken by each agent, less padding. One number if it is the same for all."""
    outputs: Outputs | None = None
    """The forward pass that sampled the actions, if the loss can reuse it."""

    # Filled in when the loss first sees the batch, and then held for all of PPO's epochs.
    advantages: Tensor = field(init=False)
    value_targets: Tensor = field(init=False)
    first_chances: Tensor = field(init=False)
    """The probability of each action taken, before any update on this batch."""
    memory: dict[str, Tensor] = field(init=False)
    """The same dictionary in every batch, for whatever a label maker carries between them."""

    def taken(self, per_action: Tensor) -> Tensor:
        """[agents, actions, steps] to the entries of the actions taken."""
        return per_action.gather(1, self.actions[:, None])[:, 0]

    def mean(self, per_step: Tensor) -> Tensor:
        """[agents, 1] The mean over the steps that count."""
        if self.presence is None:
            return per_step.mean(-1, keepdim=True)
        return (per_step * self.presence).sum(-1, True) / self.presence.sum(-1, True)
