"""Experience that was gathered a step at a time, and its conversion to a `Batch`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rllib_pgsl.learning.batch import Batch


class Steps(NamedTuple):
    """Episodes and fragments of episodes, end to end."""

    observations: Any
    actions: np.ndarray
    rewards: np.ndarray
    ends: np.ndarray
    """The index of each one's last step."""
    cuts: np.ndarray
    """Those ends that are not terminations: a time limit, or the end of the sample."""
    after_cuts: Any
    """The observation that follows each cut."""

    def batch(
        self, features: Tensor, update: int, value_of: Callable[[Any], Tensor] | None
    ) -> Batch:
        rewards = torch.tensor(self.rewards, dtype=torch.float32)[None]
        ends = torch.zeros_like(rewards, dtype=torch.bool)
        ends[0, self.ends] = True
        actions = torch.tensor(self.actions, dtype=torch.long)[None]
        batch = Batch(features, actions, rewards, ends, update=update, env_steps=rewards.numel())
        if value_of and len(self.cuts):
            batch.tail_values = torch.zeros_like(rewards)
            with torch.no_grad():
                batch.tail_values[0, self.cuts] = value_of(self.after_cuts)
        return batch
