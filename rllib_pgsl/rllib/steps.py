"""Experience that was gathered a step at a time, and its conversion to a `Batch`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import tree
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

    @classmethod
    def of_episodes(cls, episodes: Sequence[Any]) -> "Steps":
        """From RLlib's `SingleAgentEpisode`s."""
        parts = []
        for episode in filter(len, episodes):
            episode, steps = episode if episode.is_numpy else episode.to_numpy(), len(episode)
            end, cut = np.array([steps - 1]), int(not episode.is_terminated)
            seen = episode.get_observations(slice(0, steps))
            last = episode.get_observations(slice(steps, steps + 1))
            after = last if cut else tree.map_structure(lambda each: each[:0], last)
            parts.append(
                cls(seen, episode.get_actions(), episode.get_rewards(), end, end[:cut], after)
            )
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence["Steps"]) -> "Steps":
        starts = np.cumsum([0] + [len(part.actions) for part in parts[:-1]])
        moved = [
            part._replace(ends=part.ends + start, cuts=part.cuts + start)
            for part, start in zip(parts, starts, strict=True)
        ]
        return tree.map_structure(lambda *pieces: np.concatenate(pieces), *moved)

    def batch(
        self, features: Tensor, update: int, value_of: Callable[[Any], Tensor] | None
    ) -> Batch:
        rewards = torch.tensor(self.rewards, dtype=torch.float32)[None]
        ends = torch.zeros_like(rewards, dtype=torch.bool)
        ends[0, self.ends] = True
        actions = torch.tensor(self.actions, dtype=torch.long)[None]
        tails = None
        if value_of and len(self.cuts):
            tails = torch.zeros_like(rewards)
            with torch.no_grad():
                tails[0, self.cuts] = value_of(self.after_cuts)
        return Batch(features, actions, rewards, ends, update, tail_values=tails)
