"""Payoff tables: a market's path worked out in advance for every action, one asset at a time."""

import json
from dataclasses import asdict, dataclass
from math import ceil
from pathlib import Path

import numpy as np

from rllib_pgsl.market.actions import Actions
from rllib_pgsl.market.panel import Panel

FEATURE_LIMIT = 10.0
"""Standardised features are clipped to this many deviations."""


@dataclass(frozen=True, eq=False)
class PayoffTables:
    """What the environments and the batched rollouts read. An episode is one of its windows."""

    actions: Actions
    reward: str
    features: np.ndarray
    """[cells, features]"""
    net: np.ndarray
    """[cells, actions, states] The net return of each action in each state."""
    positions: np.ndarray
    """[cells or 1, actions, states] The position that each leads to."""
    windows: np.ndarray
    """[windows, width + 1] Each step's cell and then the next, with the asset's last repeated."""
    lengths: np.ndarray
    """[windows] Below the width for an asset with fewer bars."""
    deviations: np.ndarray
    """[windows] Of the asset's returns. Rewards are in these units."""
    aversions: np.ndarray
    """[windows] See `rewards.payoffs`."""
    bars_per_year: np.ndarray
    """[windows]"""

    def __deepcopy__(self, memo: dict[int, object]) -> "PayoffTables":
        return self  # Immutable, and RLlib copies its config many times.

    @property
    def width(self) -> int:
        return self.windows.shape[1] - 1

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self) | {"actions": json.dumps(asdict(self.actions))})  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> "PayoffTables":
        with np.load(path, allow_pickle=False) as stored:
            fields = {name: stored[name][()] for name in stored}
        actions = json.loads(fields.pop("actions"))
        return cls(Actions(tuple(actions.pop("levels")), **actions), **fields)


def cut_windows(panel: Panel, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Windows of one width that cover every cell and never span two assets, and their lengths."""
    most = max(map(len, panel.columns.values()))
    width = ceil(most / ceil(most / longest))
    windows, lengths = [], []
    for cells in panel.columns.values():
        length = min(width, len(cells))
        starts = np.linspace(0, len(cells) - length, ceil(len(cells) / width)).round().astype(int)
        windows.append(cells.take(starts[:, None] + np.arange(width + 1), mode="clip"))
        lengths += [length] * len(starts)
    return np.concatenate(windows), np.array(lengths)
