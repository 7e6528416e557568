"""A setting's stored agents on one fold, scored on the driver."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rllib_pgsl.experiment.folds import Fold
from rllib_pgsl.experiment.study import Scene, Study
from rllib_pgsl.learning.greedy import Who, decide
from rllib_pgsl.learning.monitor import section
from rllib_pgsl.learning.network import Network
from rllib_pgsl.market.ledger import sharpe
from rllib_pgsl.market.tables import Market
from rllib_pgsl.settings.candidates import Candidate
from rllib_pgsl.store.trials import Arrays, Slot, TrialStore

DIVERGED = -1e6
"""The Sharpe ratio told to Optuna and ASHA for NaN, which they would pass over."""


@dataclass(eq=False)
class Score:
    """Sharpe ratios are NaN where there is no such period, or the agent diverged."""

    study: Study
    candidate: Candidate
    scene: Scene
    batches: list[Arrays]

    def by_seed(self, name: str) -> np.ndarray:
        return np.concatenate([batch[name] for batch in self.batches])

    def curves(self, name: str) -> np.ndarray:
        """[seeds, iterations], NaN after a batch stopped."""
        length = max(batch["curve/env_steps"].shape[1] for batch in self.batches)
        curves = [b.get(f"curve/{name}", b["curve/seconds"] * np.nan) for b in self.batches]
        gaps = [((0, 0), (0, length - each.shape[1])) for each in curves]
        padded = zip(curves, gaps, strict=True)
        return np.concatenate([np.pad(each, gap, constant_values=np.nan) for each, gap in padded])

    def at_kept(self, name: str) -> np.ndarray:
        """[seeds] A curve's value for the weights that were kept."""
        kept = self.by_seed("kept")
        values = self.curves(name)[np.arange(len(kept)), kept]
        return np.where(self.by_seed("diverged"), np.nan, values)

    @cached_property
    def status(self) -> str:
        return next((name for name in ("diverged", "pruned") if self.by_seed(name).any()), "ok")

    @property
    def weights(self) -> Arrays:
        names = section(self.batches[0], "weights")
        return {name: self.by_seed(f"weights/{name}") for name in names}

    @cached_property
    def valid_returns(self) -> pd.Series | None:
        """The seed ensemble's portfolio returns."""
        market = self.study.tables(self.scene)[0].valid
        if market is None or self.status == "diverged":
            return None
        return pd.Series(self._returns(market, "ensemble")[0], market.ledger.calendar)

    @cached_property
    def valid(self) -> float:
        """What a setting is chosen by."""
        market = self.study.tables(self.scene)[0].valid
        if market is None or self.valid_returns is None:
            return np.nan
        return float(sharpe(self.valid_returns.to_numpy(), market.ledger.dates_per_year))

    def tested(self) -> tuple[np.ndarray, float, pd.Series | None]:
        """Each seed's test Sharpe, the ensemble's, and the ensemble's returns. Each starts flat."""
        diverged = self.by_seed("diverged")
        market = None if self.scene.shuffle else self.study.test_market(self.scene)
        if market is None:
            return np.full(len(diverged), np.nan), np.nan, None
        returns = self._returns(market, "both")
        *seeds, ensemble = sharpe(returns, market.ledger.dates_per_year)
        by_seed = np.where(diverged, np.nan, seeds)
        if diverged.any():
            return by_seed, np.nan, None
        return by_seed, float(ensemble), pd.Series(returns[-1].copy(), market.ledger.calendar)

    def _returns(self, market: Market, who: Who) -> np.ndarray:
        network = Network.restored(self.candidate.settings, market, self.weights)
        ledger = market.ledger
        return ledger.portfolio(ledger.settle(decide(network, market, who))[1])


def score(
    study: Study, store: TrialStore, candidate: Candidate, fold: Fold, shuffle: int = 0
) -> Score:
    batches = store.load(Slot(candidate.id, fold.index, shuffle))
    return Score(study, candidate, Scene.of(candidate, fold, shuffle), batches)


def with_test_curve(study: Study, candidate: Candidate, scene: Scene, outcome: Arrays) -> Arrays:
    """A trial's outcome, with its weights by iteration replaced by their test Sharpe."""
    snapshots = section(outcome, "snapshot")
    kept = {name: each for name, each in outcome.items() if not name.startswith("snapshot/")}
    market = study.test_market(scene) if snapshots else None
    if market is None:
        return kept
    flat = {name: each.reshape(-1, *each.shape[2:]) for name, each in snapshots.items()}
    network = Network.restored(candidate.settings, market, flat)
    train = outcome["curve/train_sharpe"]
    curve = market.ledger.sharpe(decide(network, market)).reshape(train.shape)
    return kept | {"curve/test_sharpe": np.where(np.isnan(train), np.nan, curve)}
