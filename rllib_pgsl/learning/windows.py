"""The stretches of market that one update's episodes run over."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from warnings import catch_warnings

import numpy as np
import torch
from torch import Tensor

from rllib_pgsl.market.ledger import RUIN
from rllib_pgsl.market.tables import Market


def in_every_state(features: Tensor, sizes: Tensor) -> Tensor:
    """[agents, features, steps] to [agents, features + 1, states * steps]: each position's view."""
    if len(sizes) == 1:
        return features
    agents, count, steps = features.shape
    observations = features.new_empty(agents, count + 1, len(sizes), steps)
    observations[:, :-1] = features[:, :, None]
    observations[:, -1] = sizes[:, None]
    return observations.flatten(2)


@lru_cache(maxsize=4)
def _ends(episodes: int, width: int, device: torch.device) -> Tensor:
    return (torch.arange(width, device=device) == width - 1).repeat(1, episodes)


class Tape:
    """A market's tables as tensors with rows last, padded so that any window can be cut."""

    def __init__(self, market: Market, device: torch.device) -> None:
        first_rows, lengths, bars_per_year = market.episodes
        self.width, self.count = market.longest_episode, len(lengths)
        self.ragged = bool(lengths.min() < self.width)

        def tensor(values: np.ndarray, dtype: torch.dtype) -> Tensor:
            return torch.tensor(values, dtype=dtype, device=device)

        def sliding(table: np.ndarray) -> Tensor:
            if self.ragged:
                table = np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, self.width)])
            with catch_warnings(action="ignore"):  # That it may be read-only. It is only read.
                shared = torch.from_numpy(table)
            return shared.to(device).unfold(-1, self.width, 1).movedim(-2, 0)

        net = market.net()
        self.survives = sliding(net > RUIN) if net.min() <= RUIN else None
        self.payoffs = sliding(market.to_payoffs(net))
        self.features = sliding(np.ascontiguousarray(market.features.T))
        self.first_rows, self.lengths = tensor(first_rows, torch.long), tensor(lengths, torch.long)
        self.annual = tensor(np.sqrt(bars_per_year), torch.float32)
        self.sizes = tensor(market.rules.sizes, torch.float32)
        self.successors = tensor(market.rules.successors, torch.long)


@dataclass
class Windows:
    """Tables with steps last, each cut when first read."""

    tape: Tape
    index: Tensor
    """[agents or 1, episodes] Which of the market's windows."""

    @cached_property
    def features(self) -> Tensor:
        return self._cut(self.tape.features)

    @cached_property
    def every_state(self) -> Tensor:
        return in_every_state(self.features, self.tape.sizes)

    @cached_property
    def payoffs(self) -> Tensor:
        """[agents, actions, states, steps]"""
        return self._cut(self.tape.payoffs)

    @cached_property
    def survives(self) -> Tensor | None:
        return None if self.tape.survives is None else self._cut(self.tape.survives)

    @cached_property
    def lengths(self) -> Tensor:
        """[agents, episodes, 1]"""
        return self.tape.lengths[self.index][..., None]

    @cached_property
    def real(self) -> Tensor | None:
        """[agents, steps] False on the padding after an asset that is shorter than a window."""
        if not self.tape.ragged:
            return None
        return (torch.arange(self.tape.width, device=self.index.device) < self.lengths).flatten(1)

    @property
    def ends(self) -> Tensor:
        """[1, steps]"""
        return _ends(self.index.shape[1], self.tape.width, self.index.device)

    def by_episode(self, per_step: Tensor) -> Tensor:
        """[..., steps] to [..., episodes, width]."""
        return per_step.unflatten(-1, (-1, self.tape.width))

    def _cut(self, table: Tensor) -> Tensor:
        first_rows = self.tape.first_rows[self.index]
        cut = table.index_select(0, first_rows.flatten()).unflatten(0, first_rows.shape)
        return cut.movedim(1, -2).flatten(-2)
