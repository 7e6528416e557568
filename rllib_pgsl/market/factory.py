"""Builds `pgsl/Trading-v0` from the keywords of `gymnasium.make` or RLlib's `env_config`.

`data` is what an agent trains on, and it fixes the scaler. `play` picks what is played through it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from rllib_pgsl.data.load import load_assets
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.env import TradingEnv, TradingVectorEnv
from rllib_pgsl.market.market import Market, Periods, Scaler, make_market
from rllib_pgsl.market.payoffs import PayoffTables
from rllib_pgsl.settings.base import Section
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.settings.features import FeatureSettings
from rllib_pgsl.settings.market import MarketSettings
from rllib_pgsl.settings.prior import Prior, available, reading_for


class Fitted(Section):
    """What a policy must keep of its training period, as plain values that any checkpoint holds."""

    feature_names: tuple[str, ...]
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    bars_per_year: float
    last_date: str
    last_return: float
    """With `last_date`, it tells the training history from other prices on the same dates."""

    @classmethod
    def on(cls, train: Market) -> "Fitted":
        scaler, panel = Scaler.fit(train.features), train.panel
        return cls(
            feature_names=train.feature_names,
            mean=scaler.mean,
            deviation=scaler.deviation,
            bars_per_year=np.median(panel.bars_per_year),
            last_date=str(panel.earned[-1]),
            last_return=panel.returns[-1],
        )

    @property
    def scaler(self) -> Scaler:
        return Scaler(self.mean, self.deviation)

    def refuse_unlike(self, market: Market) -> None:
        if market.feature_names != self.feature_names:
            raise InputError(
                f"env_config: the features are {', '.join(market.feature_names)}, and the scaler "
                f"was fitted on {', '.join(self.feature_names)}. Use the training settings."
            )
        per_year = np.median(market.panel.bars_per_year)
        if not 0.5 < per_year / self.bars_per_year < 2:
            raise InputError(
                f"env_config: the data has {per_year:,.0f} bars a year, and the training data had "
                f"{self.bars_per_year:,.0f}. Give bars of the same length."
            )

    def was_trained_on(self, market: Market) -> bool:
        then = market.panel.returns[market.panel.earned == np.datetime64(self.last_date)]
        return bool(np.isclose(then, self.last_return, rtol=1e-4, atol=0).any())


class EnvSettings(Section):
    data: DataSettings = DataSettings()
    market: MarketSettings = MarketSettings()
    features: FeatureSettings = FeatureSettings()
    prior: Prior = ()
    validation: float = Field(0.0, ge=0, lt=1)
    fitted: Fitted | None = None

    def load(self, source: Any = None) -> Market:
        """The whole market, unscaled, of `source` or else of `data.source`."""
        features = self.features.given({*self.data.join, *self.data.extra_columns})
        prior = available(self.prior, self.data)
        data = reading_for(self.data, [features], prior)
        assets = load_assets(data.source if source is None else source, data)
        market = make_market(assets, features, self.market, prior, check=True)
        if len(market.panel.dates) < self.market.lag + 3:
            raise InputError(
                "env_config: too few bars for the features and the lag. Give more data."
            )
        if self.fitted:
            self.fitted.refuse_unlike(market)
        return market


@dataclass(frozen=True, eq=False, repr=False)
class EnvPeriods(Periods):
    """Periods that know how they were made, so that other prices can be made alike."""

    settings: EnvSettings


def env_config(**given: Any) -> dict[str, Any]:
    """An `env_config` with its scaler written in, so that no later environment fits another.

    A checkpoint keeps it. The policy's inputs then stay the same if `data` grows or is replaced.
    """
    periods = load_periods(**{key: each for key, each in given.items() if key != "step_rewards"})
    return given | {"fitted": _settings_of(periods).model_dump(mode="json")["fitted"]}


def load_periods(periods: Periods | Callable[[], Periods] | None = None, **given: Any) -> Periods:
    """Read the prices and make the market, unless `periods` already holds or can fetch them.

    `data` is a source, a pandas object, or a mapping of the `data.` settings.
    """
    if "play" in given:
        raise InputError("env_config: 'play' is not for training. Put it in evaluation_config.")
    if periods is not None:
        if given:
            raise InputError(
                f"env_config: '{next(iter(given))}' cannot change a market that is already made. "
                "To score on unseen data, set 'validation' and read valid_sharpe, or set 'play'."
            )
        return periods() if callable(periods) else periods
    settings, source = _read(given)
    market = settings.load(source)
    dates = market.panel.dates
    boundary = dates[round((len(dates) - 1) * (1 - settings.validation))]
    train = market.known_by(boundary)
    valid = market.known_by(dates[-1], since=boundary) if settings.validation else None
    if len(train) < 2 or (valid is not None and len(valid) < 2):
        raise InputError("env_config: too few bars for training and 'validation'. Give more data.")
    fitted = settings.fitted or Fitted.on(train)
    scaler, settings = fitted.scaler, settings.model_copy(update={"fitted": fitted})
    return EnvPeriods(scaler, scaler(train), None if valid is None else scaler(valid), settings)


def load_played(play: Any, **given: Any) -> tuple[Market, Fitted | None]:
    """The market to play, scaled as in training, and what is known of that training.

    `play` is `train`, `validation`, or other prices, in any form that `data` takes.
    """
    if isinstance(play, str) and play in ("train", "validation"):
        periods = load_periods(**given)
        market = periods.train if play == "train" else periods.valid
        if market is None:
            raise InputError("env_config: nothing is held out to play. Set 'validation' above 0.")
        return market, periods.settings.fitted if isinstance(periods, EnvPeriods) else None
    fitted_already = given.get("fitted") and "periods" not in given  # Its data may be gone.
    settings = _read(given)[0] if fitted_already else _settings_of(load_periods(**given))
    reading = settings.data.for_other_prices().model_dump()
    if isinstance(play, Mapping):
        reading, play = reading | dict(play), None
    settings = settings.model_copy(update={"data": DataSettings.read(reading, "env_config, play")})
    assert settings.fitted
    return settings.fitted.scaler(settings.load(play)), settings.fitted


def make_env(step_rewards: bool = False, **given: Any) -> TradingEnv:
    return TradingEnv(_tables(**given), step_rewards)


def make_vector_env(num_envs: int, step_rewards: bool = False, **given: Any) -> TradingVectorEnv:
    return TradingVectorEnv(_tables(**given), num_envs, step_rewards)


def _tables(play: Any = "train", **given: Any) -> PayoffTables:
    market = load_played(play, **given)[0]
    earns = ~np.isnat(market.panel.earned)
    return (market if earns.all() else market.where(earns)).tables


def _read(given: dict[str, Any]) -> tuple[EnvSettings, Any]:
    """The settings, and `data` where it is a source and not settings."""
    if isinstance(given.get("data", {}), Mapping):
        return EnvSettings.read(given, "env_config"), None
    rest = {key: each for key, each in given.items() if key != "data"}
    return EnvSettings.read(rest, "env_config"), given["data"]


def _settings_of(periods: Periods) -> EnvSettings:
    if not isinstance(periods, EnvPeriods):
        raise InputError("env_config: these periods are a run's. Use its Result for new prices.")
    return periods.settings
