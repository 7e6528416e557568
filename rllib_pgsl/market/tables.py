"""A market as look-up tables, read by both the step-by-step and the batched rollouts."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rllib_pgsl.market.ledger import Ledger, net_returns

FEATURE_LIMIT = 10.0
"""Standardised features are clipped to this many deviations."""
_LEAST_EQUITY = 1e-6  # Keeps the log return of ruin finite.


@dataclass(frozen=True)
class Rules:
    """What an agent may do. Its state is the position that it last decided on."""

    positions: tuple[float, ...] = (0.0, 1.0, -1.0)
    orders: bool = False
    observes_position: bool = False
    reward: str = "sharpe"
    episode_length: int = 2048

    @cached_property
    def sizes(self) -> np.ndarray:
        """[states] The position in each state. State 0 is flat; alone where none is observed."""
        others = [size for size in self.positions if size] if self.observes_position else []
        return np.array([0.0, *others])

    @cached_property
    def targets(self) -> np.ndarray:
        """[actions, states] The position that each action leads to."""
        listed = (
            sorted(self.positions, key=lambda size: not size) if self.orders else self.positions
        )
        targets = np.tile(np.array(listed, dtype=float)[:, None], len(self.sizes))
        return np.vstack([self.sizes, targets]) if self.orders else targets

    @cached_property
    def successors(self) -> np.ndarray:
        """[actions, states] The state that each action leads to."""
        return self.state_of(self.targets)

    @property
    def action_names(self) -> list[str]:
        names = [f"{target:g}" for target in self.targets[:, 0]]
        return ["keep", *names[1:]] if self.orders else names

    def state_of(self, position: np.ndarray) -> np.ndarray:
        return np.abs(position[..., None] - self.sizes).argmin(-1)


class StepTables(NamedTuple):
    features: np.ndarray
    net: np.ndarray
    payoffs: np.ndarray


@dataclass(frozen=True, eq=False)
class Market:
    features: np.ndarray
    """[rows, features] Standardised, and known at each decision."""
    ledger: Ledger
    rules: Rules

    def __deepcopy__(self, memo: dict[int, object]) -> "Market":
        return self  # Immutable, and RLlib copies its config many times.

    @property
    def observation_size(self) -> int:
        return self.features.shape[1] + self.rules.observes_position

    def net(self) -> np.ndarray:
        """[actions, states, rows] The net return of each action in each state."""
        rules, ledger = self.rules, self.ledger
        table = np.empty((*rules.targets.shape, len(ledger.returns)), dtype=np.float32)
        for rows, bars_per_year in ledger.assets():
            returns, borrow = ledger.returns[rows], ledger.yearly_borrow / bars_per_year
            for (action, state), target in np.ndenumerate(rules.targets):
                held = rules.sizes[state]
                table[action, state, rows] = net_returns(target, held, returns, ledger.fee, borrow)
        return table

    def to_payoffs(self, net: np.ndarray) -> np.ndarray:
        """In place, to the reward's units: logs, or else multiples of the asset's deviation."""
        if self.rules.reward == "log_return":
            return np.log1p(net.clip(min=_LEAST_EQUITY - 1, out=net), out=net)
        for rows, _ in self.ledger.assets():
            net[..., rows] /= np.float32(self.ledger.returns[rows].std() or 1)
        return net

    @cached_property
    def step_tables(self) -> StepTables:
        """Shared by all the environments that step this market."""
        net = self.net()
        return StepTables(np.ascontiguousarray(self.features), net, self.to_payoffs(net.copy()))

    @cached_property
    def episodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first row, length and bars a year of each window. Together they cover every row."""
        longest = int(np.diff(self.ledger.bounds).max())
        width = _ceiling(longest, _ceiling(longest, self.rules.episode_length))
        windows = []
        for rows, bars_per_year in self.ledger.assets():
            count = rows.stop - rows.start
            length = min(width, count)
            starts = np.linspace(rows.start, rows.stop - length, _ceiling(count, width))
            windows += [(round(start), length, bars_per_year) for start in starts]
        first_rows, lengths, frequencies = zip(*windows, strict=True)
        return np.array(first_rows), np.array(lengths), np.array(frequencies)

    @property
    def longest_episode(self) -> int:
        return int(self.episodes[1].max())

    def save(self, path: Path) -> None:
        rules = json.dumps(asdict(self.rules))
        np.savez(path, features=self.features, rules=rules, **asdict(self.ledger))

    @classmethod
    def load(cls, path: Path) -> "Market":
        with np.load(path, allow_pickle=False) as stored:
            arrays = {name: stored[name][()] for name in stored}
        rules = json.loads(arrays.pop("rules"))
        rules["positions"] = tuple(rules["positions"])
        return cls(arrays.pop("features"), Ledger(**arrays), Rules(**rules))


@dataclass(frozen=True, eq=False)
class Periods:
    """All that a trial may see of a market."""

    train: Market
    train_sample: Market
    """The newest training rows, on which training Sharpe is measured."""
    valid: Market | None

    def __deepcopy__(self, memo: dict[int, object]) -> "Periods":
        return self

    def __repr__(self) -> str:
        return f"Periods({len(self.train.features)} training rows)"


def _ceiling(count: int, size: int) -> int:
    return -(-count // size)
