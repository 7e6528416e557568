"""From prices to decisions: what each one sees, which bar it earns, and who may be shown it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.features import compute_features, refuse_look_ahead
from rllib_pgsl.market.ledger import Ledger
from rllib_pgsl.market.tables import FEATURE_LIMIT, Market, Periods, Rules
from rllib_pgsl.settings.market import FeatureSettings, MarketSettings

TRAIN_SAMPLE_ROWS = 10_000
"""Training Sharpe is measured at every iteration, so on at most this many of the newest rows."""


@dataclass(frozen=True)
class Scaler:
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def fit(cls, features: np.ndarray) -> "Scaler":
        mean, deviation = features.mean(0, dtype=float), features.std(0, dtype=float)
        return cls(tuple(mean.tolist()), tuple(np.where(deviation > 0, deviation, 1).tolist()))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        mean, deviation = np.array([self.mean, self.deviation], dtype=np.float32)
        scaled = np.subtract(features, mean, order="F")  # As batched rollouts read them.
        scaled /= deviation
        return scaled.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=scaled)


@dataclass(frozen=True, eq=False)
class Rows:
    """Decisions, grouped by asset and in time order. Arrays have one entry for each."""

    assets: Sequence[Asset]
    settings: MarketSettings
    feature_names: tuple[str, ...]
    asset: np.ndarray
    """Index into `assets`."""
    decided: np.ndarray
    features: np.ndarray
    earned: np.ndarray
    """The end of the first bar that the decision earns. NaT where the data ends before it."""
    returns: np.ndarray

    def __len__(self) -> int:
        return len(self.asset)

    def where(self, keep: np.ndarray) -> "Rows":
        """By a mask, or by indices."""
        arrays, index = ("asset", "decided", "features", "earned", "returns"), _as_slice(keep)
        return replace(self, **{name: getattr(self, name)[index] for name in arrays})

    @staticmethod
    def joined(pieces: Sequence["Rows"]) -> "Rows":
        """One after another, without their features, which may differ."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(piece, name) for piece in pieces])
            for name in ("asset", "decided", "earned", "returns")
        }
        no_features = np.empty((len(arrays["asset"]), 0))
        return replace(pieces[0], feature_names=(), features=no_features, **arrays)

    def of_asset(self, name: str | None) -> "Rows":
        """One asset's rows, or all of them for None."""
        wanted = [index for index, asset in enumerate(self.assets) if asset.name == name]
        return self if name is None else self.where(np.isin(self.asset, wanted))

    def settled(self, start: np.datetime64 | None, known_by: np.datetime64) -> "Rows":
        """Rows fit to learn from: those whose return is known by `known_by`. This is the purge."""
        keep = self.earned <= known_by
        return self.where(keep if start is None else keep & (self.decided >= start))

    def scored(self, start: np.datetime64, stop: np.datetime64) -> "Rows":
        """Rows decided in `[start, stop)` whose return the data holds."""
        return self.where((self.decided >= start) & (self.decided < stop) & ~np.isnat(self.earned))

    @property
    def names(self) -> list[str]:
        """The assets that have rows, in the ledger's order."""
        return [self.assets[index].name for index in self.asset[self.ledger.bounds[:-1]]]

    @cached_property
    def ledger(self) -> Ledger:
        starts = np.flatnonzero(np.diff(self.asset, prepend=-1))
        return Ledger(
            self.returns,
            self.earned,
            bounds=np.append(starts, len(self)),
            bars_per_year=np.array([self.assets[i].bars_per_year for i in self.asset[starts]]),
            fee=self.settings.fee_bps / 1e4,
            yearly_borrow=self.settings.borrow_bps / 1e4,
        )

    def market(self, scaler: Scaler) -> Market:
        return Market(scaler(self.features), self.ledger, rules_of(self.settings))


def _as_slice(keep: np.ndarray) -> np.ndarray | slice:
    """A mask of one stretch of rows, as a slice: that makes views where a mask makes copies."""
    if keep.dtype != bool or not keep.any():
        return keep
    stretch = slice(keep.argmax(), keep.argmax() + keep.sum())
    return stretch if keep[stretch].all() else keep


def rules_of(settings: MarketSettings) -> Rules:
    orders = settings.mode == "orders"
    observes_position = orders or settings.fee_bps > 0
    return Rules(
        settings.positions, orders, observes_position, settings.reward, settings.episode_length
    )


def make_rows(
    assets: Sequence[Asset], features: FeatureSettings, market: MarketSettings, check: bool = False
) -> Rows:
    """A row for every bar on which all features are ready. `check` tests them for look-ahead."""
    parts, names, valued = [], None, set[str]()
    for index, asset in enumerate(assets):
        table = compute_features(asset.bars, features)
        # Our own features are the same code on every asset; a user's may branch on the data.
        if check and (index == 0 or features.function):
            refuse_look_ahead(asset, features, table)
        if names not in (None, tuple(table.columns)):
            raise InputError(f"{features.function} gives {asset.name} other columns than the rest.")
        names, values = tuple(table.columns), table.to_numpy()
        valued |= set(table.columns[table.notna().any()])
        price, ahead = asset.bars["price"], -(market.lag + 1)
        cash = (1 + market.risk_free) ** (1 / asset.bars_per_year) - 1
        dates = price.index.as_unit("us").to_series()
        columns = (
            np.full(len(price), index, dtype=np.int32),
            dates.to_numpy(),
            values,
            dates.shift(ahead).to_numpy(),
            (price.pct_change().shift(ahead) - cash).to_numpy(),
        )
        ready = _as_slice(np.isfinite(values).all(axis=1))
        parts.append([column[ready] for column in columns])
    for name in names or ():
        if check and ":" in name and name not in valued:  # Ours are empty only for lack of bars.
            raise InputError(
                f"Feature '{name}' has no value on any date. Check it, or give more data."
            )
    return Rows(assets, market, names or (), *map(np.concatenate, zip(*parts, strict=True)))


def make_periods(train: Rows, valid: Rows | None) -> tuple[Periods, Scaler]:
    """The tables that a trial gets, scaled by what the training rows alone show."""
    scaler = Scaler.fit(train.features)
    sample = market = train.market(scaler)
    if len(train) > TRAIN_SAMPLE_ROWS:
        since = np.sort(train.decided)[-TRAIN_SAMPLE_ROWS]
        sample = train.where(train.decided >= since).market(scaler)
    return Periods(market, sample, None if valid is None else valid.market(scaler)), scaler
