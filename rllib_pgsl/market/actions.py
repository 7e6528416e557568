"""An agent's discrete actions, and the levels that they lead to."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from rllib_pgsl.settings.market import MarketSettings


@dataclass(frozen=True)
class Actions:
    """The levels on offer. An agent's state is the level that it last decided on."""

    levels: tuple[float, ...] = (0.0, 1.0, -1.0)
    orders: bool = False
    """Action 0 keeps the level where it is."""
    observes_position: bool = False
    mean: bool = False
    """The agent takes the mean level under its probabilities, and not the likeliest."""

    @classmethod
    def of(cls, market: "MarketSettings", pays_fees: bool) -> "Actions":
        orders, mean = market.mode == "orders", market.act == "mean"
        return cls(market.positions, orders, not mean and (orders or pays_fees), mean)

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def states(self) -> np.ndarray:
        """[states] The level in each state. State 0 is flat, and alone where none is observed."""
        others = [level for level in self.levels if level] if self.observes_position else []
        return np.array([0.0, *others])

    @cached_property
    def targets(self) -> np.ndarray:
        """[actions, states] The level that each action leads to."""
        listed = sorted(self.levels, key=lambda level: not level) if self.orders else self.levels
        targets = np.tile(np.array(listed, dtype=float)[:, None], len(self.states))
        return np.vstack([self.states, targets]) if self.orders else targets

    @cached_property
    def successors(self) -> np.ndarray:
        """[actions, states] The state that each action leads to."""
        return self.state_of(self.targets)

    @property
    def names(self) -> list[str]:
        names = [f"{target:g}" for target in self.targets[:, 0]]
        return ["keep", *names[1:]] if self.orders else names

    def state_of(self, level: np.ndarray) -> np.ndarray:
        return np.abs(level[..., None] - self.states).argmin(-1)
