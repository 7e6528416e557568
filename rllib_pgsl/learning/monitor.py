"""Measures agents as they train, and keeps each one's best weights on validation."""

from collections.abc import Mapping

import numpy as np

from rllib_pgsl.learning.greedy import decide
from rllib_pgsl.learning.network import Actor
from rllib_pgsl.market.tables import Periods

Arrays = dict[str, np.ndarray]

DIVERGED_WEIGHT = 1e3
"""Inputs and labels are of order one, so a weight past this is a blow-up on its way to NaN."""


def section(arrays: Mapping[str, np.ndarray], name: str) -> Arrays:
    """The entries called `name/...`, without that prefix."""
    prefix = f"{name}/"
    return {
        key.removeprefix(prefix): each for key, each in arrays.items() if key.startswith(prefix)
    }


def prefixed(name: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{name}/{key}": each for key, each in arrays.items()}


class Monitor:
    """Early stopping is for each agent, so its result does not depend on who shares its batch.

    Its whole state is `outcome()`, where every array has agents on its first axis:
    `weights/*`, the kept weights; `curve/*`, by iteration from 0; `snapshot/*`, the weights by
    iteration, if asked for; `kept`, the iteration of the kept weights; and `diverged`.
    """

    def __init__(self, periods: Periods, patience: int | None, snapshots: bool = False) -> None:
        self.periods, self.patience, self.keeps_snapshots = periods, patience, snapshots
        self.history: list[Arrays] = []
        self.weights: Arrays = {}
        self.kept, self.diverged = np.zeros(0, int), np.zeros(0, bool)

    def measure(
        self, network: Actor, update: int, env_steps: np.ndarray | int, seconds: float
    ) -> dict[str, float]:
        """Record an iteration, given each agent's steps so far, and the batch's seconds."""
        weights, agents = network.export(), network.agents
        if not self.history:
            self.weights = {name: each.copy() for name, each in weights.items()}
            self.kept, self.diverged = np.zeros(agents, int), np.zeros(agents, bool)
        training = self._training()
        largest = np.max([np.abs(each).reshape(agents, -1).max(1) for each in weights.values()], 0)
        self.diverged = self.diverged | (training & ~(largest < DIVERGED_WEIGHT))

        markets = {"train_sharpe": self.periods.train_sample, "valid_sharpe": self.periods.valid}
        scores = {
            name: np.where(self.diverged, np.nan, market.ledger.sharpe(decide(network, market)))
            for name, market in markets.items()
            if market is not None
        }
        better = training & ~self.diverged
        if "valid_sharpe" in scores and len(self.history) > 1:  # Untrained weights are never kept.
            better &= scores["valid_sharpe"] > self._at_kept("valid_sharpe")
        self.kept = np.where(better, len(self.history), self.kept)
        for name, each in weights.items():
            self.weights[name][better] = each[better]

        costs = {"update": update, "env_steps": env_steps, "seconds": seconds / agents}
        spent = {name: np.full(agents, cost, dtype=float) for name, cost in costs.items()}
        record = prefixed("curve", scores | spent)
        self.history.append(record | prefixed("snapshot", weights if self.keeps_snapshots else {}))
        if "valid_sharpe" in scores:
            best = np.where(self.diverged, np.nan, self._at_kept("valid_sharpe"))
            scores = scores | {"best_valid_sharpe": best}
        means = {name: float(values.mean()) for name, values in scores.items()}
        return means | {"diverged_seeds": int(self.diverged.sum())}

    @property
    def finished(self) -> bool:
        """Every agent has diverged or run out of patience."""
        return not (self._training() & ~self.diverged).any()

    def outcome(self) -> Arrays:
        by_iteration = {
            name: np.stack([record[name] for record in self.history], 1) for name in self.history[0]
        }
        state = {"kept": self.kept, "diverged": self.diverged}
        return by_iteration | state | prefixed("weights", self.weights)

    def restore(self, outcome: Mapping[str, np.ndarray]) -> None:
        series = [name for name in outcome if name.startswith(("curve/", "snapshot/"))]
        iterations = range(outcome[series[0]].shape[1])
        self.history = [{name: outcome[name][:, i] for name in series} for i in iterations]
        self.weights = {name: each.copy() for name, each in section(outcome, "weights").items()}
        self.kept, self.diverged = outcome["kept"], outcome["diverged"]

    def _training(self) -> np.ndarray:
        return len(self.history) - 1 - self.kept < (self.patience or np.inf)

    def _at_kept(self, name: str) -> np.ndarray:
        rows = enumerate(self.kept)
        return np.array([self.history[kept][f"curve/{name}"][agent] for agent, kept in rows])
