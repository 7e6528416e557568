"""The value of every action in every state. It can be known because trades do not move prices."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rllib_pgsl.learning.scan import affine, max_plus, scan

_IMPOSSIBLE = -1e9


@dataclass(frozen=True)
class Alternatives:
    """Tables of shape [agents, actions, states, steps], where a state is the level held."""

    rewards: Tensor
    policy: Tensor
    """The probabilities that actions were drawn from."""
    successors: Tensor
    """[actions, states] The state that follows."""
    survives: Tensor | None
    """False where the action ruins the account. None if none can."""
    ends: Tensor
    """[1, steps]"""
    states: Tensor
    """[agents, steps] The states that were visited."""
    one_step: bool = False
    """An action changes nothing but its own step's reward, so `rewards` rank the actions."""

    @classmethod
    def of_one_step(cls, rewards: Tensor, ends: Tensor) -> "Alternatives":
        """With one state, and nothing to follow."""
        states = torch.zeros_like(ends, dtype=torch.long).expand(len(rewards), -1)
        return cls(rewards, rewards, states[:1, :1], None, ends, states, one_step=True)

    def visited(self, table: Tensor) -> Tensor:
        """[agents, actions, steps] A table's entries at the states that were visited."""
        index = self.states[:, None, None].expand(-1, table.shape[1], 1, -1)
        return table.expand(len(index), -1, -1, -1).gather(2, index)[:, :, 0]

    def action_values(self, gamma: float) -> Tensor:
        """Q: an action's reward, and the discounted value of following `policy` afterwards."""
        if self.one_step:
            return self.rewards
        expected = (self.policy * self.rewards).sum(1)
        maps = torch.cat([gamma * self._transitions(), expected[:, :, None]], 2)
        later = scan(affine, maps.flip(-1), torch.zeros_like(maps[:, :, :1, :1])).flip(-1)
        return self.rewards + gamma * self._goes_on() * later[:, self.successors, 0]

    def hindsight_values(self) -> Tensor:
        """An action's reward, and the most that could be earned afterwards with foresight."""
        if self.one_step:
            return self.rewards
        links = self._links().bool()[..., None] | self.ends[0]
        if self.survives is not None:
            links = links & self.survives[:, :, :, None]
        # Doubles, since a step's reward is small beside a whole episode's total.
        maps = torch.where(links, self.rewards.double()[:, :, :, None], _IMPOSSIBLE).amax(1)
        maps = maps.where(maps.amax(2, keepdim=True) > _IMPOSSIBLE, 0)  # Ruin whatever is done.
        later = scan(max_plus, maps.flip(-1), torch.zeros_like(maps[:, :, :1, :1])).flip(-1)
        later = later[:, :, 0] - later[:, :1, 0]
        values = self.rewards + ~self.ends * later[:, self.successors].to(self.rewards.dtype)
        return values if self.survives is None else values.where(self.survives, _IMPOSSIBLE)

    def occupancy(self) -> Tensor:
        """[agents, states, steps] The chance of being in each state, starting from flat."""
        transitions = self._transitions().transpose(1, 2)
        flat = torch.zeros_like(transitions[:, :, :1, :1])
        flat[:, 0] = 1
        return scan(affine, torch.cat([transitions, flat * self.ends], 2), flat)[:, :, 0]

    def _goes_on(self) -> Tensor:
        return ~self.ends if self.survives is None else self.survives & ~self.ends

    def _links(self) -> Tensor:
        """[actions, states, next states] 1 where the action leads there."""
        states = self.successors.shape[1]
        return torch.nn.functional.one_hot(self.successors, states).to(self.policy.dtype)

    def _transitions(self) -> Tensor:
        """[agents, states, next states, steps]"""
        return ((self.policy * self._goes_on())[:, :, :, None] * self._links()[..., None]).sum(1)
