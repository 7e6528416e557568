"""One experiment's data, folds and settings: everything that is fixed before a trial starts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from rllib_pgsl import plugins
from rllib_pgsl.data.asset import Asset
from rllib_pgsl.data.load import Source, load_assets
from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.experiment.folds import Fold, make_folds
from rllib_pgsl.market.rows import Rows, Scaler, make_periods, make_rows
from rllib_pgsl.market.tables import Market, Periods
from rllib_pgsl.settings.candidates import Candidate, points
from rllib_pgsl.settings.experiment import Settings
from rllib_pgsl.settings.market import FeatureSettings, MarketSettings, with_columns

LEAST_DECISIONS = {"training": 50, "validation": 10, "test": 10}
_FEWEST_DATES, _POOLED_DATES = 50, 250


@dataclass(frozen=True)
class Scene:
    """All that decides which tables a trial gets. Many settings share one."""

    features: FeatureSettings
    market: MarketSettings
    asset: str | None
    fold: Fold
    shuffle: int = 0

    @classmethod
    def of(cls, candidate: Candidate, fold: Fold, shuffle: int = 0) -> "Scene":
        settings = candidate.settings
        return cls(settings.features, settings.market, settings.asset, fold, shuffle)


class Study:
    def __init__(self, name: str, settings: Settings, source: Source | None = None) -> None:
        """Reads the data and checks all that can be checked without training."""
        self.name, self.settings = name, settings
        outline = points(settings, name)  # Before the assets' names are known.
        extremes = dict.fromkeys(
            point.varying({key: value}, name).settings.features
            for point in outline
            for key, span in settings.search.space.items()
            for value in span.extremes
        )
        features = {point.settings.features for point in outline} | set(extremes)
        self.reading = with_columns(settings.data, *sorted(features, key=lambda f: f.columns))
        self.assets = load_assets(self.reading.source if source is None else source, self.reading)
        names = [asset.name for asset in self.assets]
        self.points = points(settings, name, names)
        for point in self.points:
            if (asset := point.settings.asset) is not None and asset not in names:
                raise InputError(f"asset: the data has no '{asset}'. {did_you_mean(asset, names)}")
        dates = [asset.bars.index.as_unit("us").to_numpy() for asset in self.assets]
        self.folds = make_folds(dates, settings.split)

        self._checked: set[FeatureSettings] = set()
        self.feature_hashes: dict[str, str] = {}
        """Of the values of the user's own features, which may come from files that we never see."""
        self.rows = lru_cache(maxsize=2)(self._rows)
        self.tables = lru_cache(maxsize=1)(self._tables)
        for each in extremes:
            self._require(Scene(each, settings.market, None, self.folds[0]))
        self.tracks = self._tracks()
        """The (fold, point) pairs to train."""

    @cached_property
    def data_hash(self) -> str:
        total = hashlib.sha256()
        for asset in self.assets:
            name = asset.name if len(self.assets) > 1 else ""  # A lone file may be renamed.
            total.update(f"{name}/{asset.bars_per_year}".encode())
            total.update(asset.bars.index.as_unit("us").to_numpy().tobytes())
            total.update(asset.bars.to_numpy().tobytes())
        return total.hexdigest()[:16]

    @cached_property
    def market(self) -> MarketSettings:
        """The verdict's frictions: the experiment's own, or else the costliest that it sweeps."""
        markets = [point.settings.market for point in self.points]
        own = [each for each in markets if each.frictions == self.settings.market.frictions]
        return own[0] if own else max(markets, key=lambda each: each.frictions)

    @property
    def last_tested(self) -> Fold:
        return self.folds[self.settings.split.folds - 1]

    def test_market(self, scene: Scene) -> Market | None:
        """For the driver alone. None where the fold has no test period for this asset."""
        rows = scene.fold.test(self.rows_in(scene))
        return rows.market(self.tables(scene)[1]) if rows else None

    def rows_in(self, scene: Scene) -> Rows:
        until = scene.fold.test_start if scene.shuffle else None
        return self.rows(scene.features, scene.market, scene.shuffle, until).of_asset(scene.asset)

    def _rows(
        self,
        features: FeatureSettings,
        market: MarketSettings,
        shuffle: int = 0,
        until: np.datetime64 | None = None,
    ) -> Rows:
        if shuffle:
            return make_rows(_shuffled(self.assets, until, shuffle), features, market)
        rows = make_rows(self.assets, features, market, check=features not in self._checked)
        if features.function and features not in self._checked:
            key = f"{plugins.version(features.function)} {rows.feature_names}"
            self.feature_hashes[key] = hashlib.sha256(rows.features.tobytes()).hexdigest()[:16]
        self._checked.add(features)
        return rows

    def _tables(self, scene: Scene) -> tuple[Periods, Scaler]:
        rows = self.rows_in(scene)
        return make_periods(scene.fold.train(rows), scene.fold.valid(rows))

    def _tracks(self) -> list[tuple[Fold, Candidate]]:
        """A lone asset sits out the folds from before it lists, and after it is gone."""
        shortfall = lru_cache(maxsize=None)(self._shortfall)
        tracks = []
        for point in self.points:
            scenes = [Scene.of(point, fold) for fold in self.folds]
            if point.settings.asset is None:
                for scene in filter(shortfall, scenes):
                    self._require(scene)
            tracks += [(scene.fold, point) for scene in scenes if not shortfall(scene)]
        if not any(fold.test_end is not None for fold, _ in tracks):
            self._require(Scene.of(self.points[0], self.folds[0]))
        return sorted(tracks, key=lambda track: track[0].index)

    def _shortfall(self, scene: Scene) -> str | None:
        rows, fold = self.rows_in(scene), scene.fold
        periods = (fold.train(rows), fold.valid(rows), fold.test(rows))
        for (period, least), kept in zip(LEAST_DECISIONS.items(), periods, strict=True):
            if kept is not None and len(kept) < least:
                return f"fold {fold.index} has {len(kept)} {period} decisions and needs {least}"
        return None

    def _require(self, scene: Scene) -> None:
        if shortfall := self._shortfall(scene):
            bars = max(len(asset.bars) for asset in self.assets)
            raise InputError(
                f"{self.reading.source}: too short, at {bars:,} bars: {shortfall}. Give more data, "
                "or use fewer split.folds, shorter features or another split.test_start."
            )


def _shuffled(assets: Sequence[Asset], until: np.datetime64 | None, seed: int) -> list[Asset]:
    """The bars up to `until`, with their returns' dates permuted: any pattern left is noise.

    All assets share the permutation, and so keep their correlation.
    """
    cut = [replace(asset, bars=asset.bars.loc[:until]) for asset in assets]
    cut = [asset for asset in cut if len(asset.bars)]
    dates = [asset.bars.index[1:].as_unit("us").to_numpy() for asset in cut]
    calendar = np.unique(np.concatenate(dates))
    traded = [np.isin(calendar, each) for each in dates]
    order, shuffled = _permuted_dates(traded, seed), []
    for asset, has in zip(cut, traded, strict=True):
        source = order[has]
        while (shut := ~has[source]).any():  # Follow the permutation on, to a date that it has.
            source[shut] = order[source[shut]]
        prices = asset.bars["price"].to_numpy()
        growth = (prices[1:] / prices[:-1])[has.cumsum()[source] - 1]
        bars = asset.bars.assign(price=np.cumprod(np.append(prices[0], growth)))
        shuffled.append(replace(asset, bars=bars))
    return shuffled


def _permuted_dates(traded: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """A permutation among dates on which the same assets trade. `traded` is [assets][dates]."""
    group = np.zeros(len(traded[0]), int)
    for has in traded:
        group = np.unique(2 * group + has, return_inverse=True)[1]
    # Dates with few others like them would hardly move, so they mix with their neighbours.
    rare = np.flatnonzero(np.bincount(group)[group] < _FEWEST_DATES)
    pools = max(1, len(rare) // _POOLED_DATES)
    group[rare] = -1 - np.arange(len(rare)) * pools // max(len(rare), 1)
    random, order = np.random.default_rng(seed), np.arange(len(group))
    for each in np.unique(group):
        order[group == each] = random.permutation(order[group == each])
    return order
