"""Builds `pgsl/Trading-v0` from the keywords of `gymnasium.make` or RLlib's `env_config`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from rllib_pgsl.data.load import load_assets
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.env import TradingEnv, TradingVectorEnv
from rllib_pgsl.market.market import Periods, make_market
from rllib_pgsl.settings.base import Section
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.settings.features import FeatureSettings
from rllib_pgsl.settings.market import MarketSettings
from rllib_pgsl.settings.prior import Prior, available, reading_for


class EnvSettings(Section):
    data: DataSettings = DataSettings()
    market: MarketSettings = MarketSettings()
    features: FeatureSettings = FeatureSettings()
    prior: Prior = ()
    validation: float = Field(0.0, ge=0, lt=1)


def load_periods(periods: Periods | Callable[[], Periods] | None = None, **given: Any) -> Periods:
    """Read the prices and make the market, unless `periods` already holds or can fetch them.

    `data` is a source, a pandas object, or a mapping of the `data.` settings.
    """
    if periods is not None:
        if given:
            raise InputError(
                f"env_config: '{next(iter(given))}' cannot change a market that is already made. "
                "To score on unseen data, set 'validation' and read valid_sharpe."
            )
        return periods() if callable(periods) else periods
    source = None if isinstance(given.get("data", {}), Mapping) else given.pop("data")
    settings = EnvSettings.read(given, "env_config")
    features = settings.features.given({*settings.data.join, *settings.data.extra_columns})
    prior = available(settings.prior, settings.data)
    data = reading_for(settings.data, [features], prior)
    assets = load_assets(data.source if source is None else source, data)
    market = make_market(assets, features, settings.market, prior, check=True)
    dates = np.unique(market.panel.decided)
    if len(dates) < settings.market.lag + 3:
        raise InputError("env_config: too few bars for the features and the lag. Give more data.")
    boundary = dates[round((len(dates) - 1) * (1 - settings.validation))]
    train = market.known_by(boundary)
    valid = market.known_by(dates[-1], since=boundary) if settings.validation else None
    if len(train) < 2 or (valid is not None and len(valid) < 2):
        raise InputError("env_config: too few bars for training and 'validation'. Give more data.")
    return Periods.of(train, valid)


def make_env(step_rewards: bool = False, **given: Any) -> TradingEnv:
    return TradingEnv(load_periods(**given).train.tables, step_rewards)


def make_vector_env(num_envs: int, step_rewards: bool = False, **given: Any) -> TradingVectorEnv:
    return TradingVectorEnv(load_periods(**given).train.tables, num_envs, step_rewards)
