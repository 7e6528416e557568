"""A setting's stored agents on one fold, scored on the driver."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rllib_pgsl.arrays import Arrays, section
from rllib_pgsl.experiment.design.study import Dataset, Study
from rllib_pgsl.learning.decisions import Who, decide
from rllib_pgsl.learning.network import Network
from rllib_pgsl.market.ledger import sharpe
from rllib_pgsl.market.market import Market
from rllib_pgsl.settings.candidates import Candidate
from rllib_pgsl.store.ensembles import Ensemble

DIVERGED = -1e6
"""The Sharpe ratio told to Optuna and ASHA for NaN, which they would pass over."""


@dataclass(eq=False)
class Score:
    """One setting's seeds on one fold. A Sharpe ratio is NaN with no period, or on divergence."""

    study: Study
    candidate: Candidate
    dataset: Dataset
    outcomes: list[Arrays]
    """By seed."""

    def by_seed(self, name: str) -> np.ndarray:
        return np.stack([outcome[name] for outcome in self.outcomes])

    def curves(self, name: str) -> np.ndarray:
        """[seeds, iterations], NaN after a seed stopped."""
        lengths = [len(outcome["curve/update"]) for outcome in self.outcomes]
        curves = np.full((len(lengths), max(lengths)), np.nan)
        for curve, length, outcome in zip(curves, lengths, self.outcomes, strict=True):
            curve[:length] = outcome.get(f"curve/{name}", np.nan)
        return curves

    def at_kept(self, name: str) -> np.ndarray:
        """[seeds] A curve's value for the weights that were kept."""
        values = self.curves(name)[range(len(self.outcomes)), self.by_seed("kept")]
        return np.where(self.by_seed("diverged"), np.nan, values)

    @cached_property
    def status(self) -> str:
        return next((name for name in ("diverged", "pruned") if self.by_seed(name).any()), "ok")

    @property
    def weights(self) -> Arrays:
        return {
            name: self.by_seed(f"weights/{name}") for name in section(self.outcomes[0], "weights")
        }

    @cached_property
    def ensemble(self) -> Ensemble:
        fold, periods = self.dataset.fold, self.study.periods(self.dataset)
        setting = self.candidate.name, self.candidate.settings
        inputs = periods.train.feature_names, periods.scaler
        return Ensemble(fold.index, fold.test_start, *setting, *inputs, self.weights)

    @cached_property
    def valid_returns(self) -> pd.Series | None:
        """The seed ensemble's portfolio returns."""
        market = self.study.periods(self.dataset).valid
        if market is None or self.status == "diverged":
            return None
        return pd.Series(self._returns(market, "ensemble")[0], market.panel.calendar)

    @cached_property
    def valid(self) -> float:
        """What a setting is chosen by."""
        market = self.study.periods(self.dataset).valid
        if market is None or self.valid_returns is None:
            return np.nan
        return float(sharpe(self.valid_returns.to_numpy(), market.panel.dates_per_year))

    def tested(self) -> tuple[np.ndarray, float, pd.Series | None]:
        """Each seed's test Sharpe, the ensemble's, and the ensemble's returns. Each starts flat."""
        diverged, market = self.by_seed("diverged"), self.study.test_market(self.dataset)
        if market is None:
            return np.full(len(diverged), np.nan), np.nan, None
        returns = self._returns(market, "both")
        *seeds, ensemble = sharpe(returns, market.panel.dates_per_year)
        by_seed = np.where(diverged, np.nan, seeds)
        if diverged.any():
            return by_seed, np.nan, None
        return by_seed, float(ensemble), pd.Series(returns[-1].copy(), market.panel.calendar)

    def _returns(self, market: Market, who: Who) -> np.ndarray:
        network = Network.restored(self.candidate.settings, market, self.weights)
        return market.ledger.returns(market.positions(decide(network, market, who)))


def as_stored(study: Study, candidate: Candidate, dataset: Dataset, outcome: Arrays) -> Arrays:
    """An agent's outcome as stored: cut at its own stop, with its snapshots as test Sharpe."""
    ran = slice(outcome.pop("last") + 1)
    stored = {
        name: each[ran] if name.startswith("curve/") else each
        for name, each in outcome.items()
        if not name.startswith("snapshot/")
    }
    snapshots = {name: each[ran] for name, each in section(outcome, "snapshot").items()}
    if snapshots and (market := study.test_market(dataset)):
        curve = market.sharpe(
            decide(Network.restored(candidate.settings, market, snapshots), market)
        )
        stored["curve/test_sharpe"] = np.where(
            np.isnan(stored["curve/train_sharpe"]), np.nan, curve
        )
    return stored
