"""A market: a panel with its features, and the path from an agent's levels to its returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.market.actions import Actions
from rllib_pgsl.market.features import feature_tables
from rllib_pgsl.market.ledger import Ledger
from rllib_pgsl.market.panel import Cells, Panel
from rllib_pgsl.market.payoffs import FEATURE_LIMIT, PayoffTables, cut_windows
from rllib_pgsl.market.sizing import size
from rllib_pgsl.settings.features import FeatureSettings
from rllib_pgsl.settings.market import MarketSettings

TRAIN_SAMPLE_CELLS = 10_000
"""Training Sharpe is measured at every iteration, so on at most this many of the newest cells."""


@dataclass(frozen=True)
class Scaler:
    """Standardises features by a training period's mean and deviation."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def fit(cls, features: np.ndarray) -> "Scaler":
        mean, deviation = features.mean(0, dtype=float), features.std(0, dtype=float)
        return cls(tuple(mean.tolist()), tuple(np.where(deviation > 0, deviation, 1).tolist()))

    def __call__(self, market: "Market") -> "Market":
        mean, deviation = np.array([self.mean, self.deviation], dtype=np.float32)
        scaled = market.features - mean
        scaled /= deviation
        return replace(market, features=scaled.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=scaled))


@dataclass(frozen=True, eq=False)
class Market:
    settings: MarketSettings
    ledger: Ledger
    features: np.ndarray
    """[cells, features] What is known at each decision."""
    feature_names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.features)

    @property
    def panel(self) -> Panel:
        return self.ledger.panel

    @cached_property
    def actions(self) -> Actions:
        orders = self.settings.mode == "orders"
        return Actions(self.settings.positions, orders, orders or bool(self.ledger.fee.any()))

    @property
    def observation_size(self) -> int:
        return self.features.shape[1] + self.actions.observes_position

    def positions(self, levels: np.ndarray) -> np.ndarray:
        """[..., cells] Levels, sized."""
        return size(levels, self.panel, self.settings)

    def sharpe(self, levels: np.ndarray) -> np.ndarray:
        """[..., cells] to [...]: the portfolio's Sharpe ratio, after sizing and costs."""
        return self.ledger.sharpe(self.positions(levels))

    @cached_property
    def tables(self) -> PayoffTables:
        """The net return of every action in every state, which spares a rollout the ledger."""
        actions, panel = self.actions, self.panel
        net = np.empty((len(self), *actions.targets.shape), dtype=np.float32)
        for (action, state), target in np.ndenumerate(actions.targets):
            levels = (np.full(len(self), level) for level in (target, actions.states[state]))
            position, held = map(self.positions, levels)
            net[:, action, state] = self.ledger.net(position, panel.previous(held))
        windows, lengths = cut_windows(panel, self.settings.episode_length)
        owners = panel.asset[windows[:, 0]]
        deviations = {asset: panel.returns[cells].std() for asset, cells in panel.columns.items()}
        units = np.array([deviations[asset] or 1 for asset in owners], dtype=np.float32)
        by_window = windows, lengths, units, panel.bars_per_year[owners]
        return PayoffTables(actions, self.settings.reward, self.features, net, *by_window)

    def where(self, mask: np.ndarray) -> "Market":
        cells = _as_slice(mask)
        return replace(self, ledger=self.ledger.where(cells), features=self.features[cells])

    @staticmethod
    def joined(parts: Sequence["Market"]) -> tuple["Market", np.ndarray]:
        """As `Panel.joined`, on the first one's terms, and without features, which may differ."""
        panel, order = Panel.joined([part.panel for part in parts])
        ledger = replace(parts[0].ledger, panel=panel)
        return Market(parts[0].settings, ledger, np.empty((len(panel), 0)), ()), order

    def of_asset(self, name: str | None) -> "Market":
        """One asset's cells, or all of them for None."""
        if name is None:
            return self
        return self.where(np.equal(self.panel.assets, name)[self.panel.asset])

    def known_by(self, date: np.datetime64, since: np.datetime64 | None = None) -> "Market":
        """The cells fit to learn from: those whose return is known by `date`. This is the purge."""
        known = self.panel.earned <= date
        return self.where(known if since is None else known & (self.panel.decided >= since))

    def between(self, start: np.datetime64, stop: np.datetime64) -> "Market":
        """The cells decided in `[start, stop)` whose return the data holds."""
        decided = self.panel.decided
        return self.where((decided >= start) & (decided < stop) & ~np.isnat(self.panel.earned))


@dataclass(frozen=True, eq=False, repr=False)
class Periods:
    """All that a trial may see of a market, scaled by what the training period alone shows."""

    scaler: Scaler
    train: Market
    valid: Market | None

    @classmethod
    def of(cls, train: Market, valid: Market | None) -> "Periods":
        scaler = Scaler.fit(train.features)
        return cls(scaler, scaler(train), None if valid is None else scaler(valid))

    def __deepcopy__(self, memo: dict[int, object]) -> "Periods":
        return self  # Immutable, and RLlib copies its config many times.

    @cached_property
    def train_sample(self) -> Market:
        """The newest training cells, on which training Sharpe is measured."""
        decided = self.train.panel.decided
        return self.train.where(decided >= decided[-TRAIN_SAMPLE_CELLS:][0])


def make_market(
    assets: Sequence[Asset], features: FeatureSettings, market: MarketSettings, check: bool = False
) -> Market:
    """A cell for every bar on which all features are ready. `check` tests them for look-ahead."""
    names, bars_per_year = zip(*((each.name, each.bars_per_year) for each in assets), strict=True)
    columns, values = [], []
    for index, table in enumerate(feature_tables(assets, features, check)):
        price, ahead = assets[index].bars["price"], -(market.lag + 1)
        cash = (1 + market.risk_free) ** (1 / bars_per_year[index]) - 1
        dates, seen = price.index.as_unit("us").to_series(), table.to_numpy()
        column = Panel(
            names,
            np.array(bars_per_year),
            np.full(len(price), index, dtype=np.int32),
            dates.to_numpy(),
            dates.shift(ahead).to_numpy(),
            (price.pct_change().shift(ahead) - cash).to_numpy(),
        )
        ready = _as_slice(np.isfinite(seen).all(axis=1))
        columns.append(column.where(ready))
        values.append(seen[ready])
    panel, order = Panel.joined(columns)
    costs = (np.full(len(assets), bps / 1e4) for bps in (market.fee_bps, market.borrow_bps))
    return Market(market, Ledger(panel, *costs), np.concatenate(values)[order], tuple(table))


def _as_slice(mask: np.ndarray) -> Cells:
    """A mask of one stretch of cells, as a slice: that makes views where a mask makes copies."""
    if not mask.any():
        return mask
    stretch = slice(mask.argmax(), mask.argmax() + mask.sum())
    return stretch if mask[stretch].all() else mask
