"""Builds `pgsl/Trading-v0` from the keywords of `gymnasium.make` or RLlib's `env_config`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from rllib_pgsl.data.load import load_assets
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.env import TradingEnv, TradingVectorEnv
from rllib_pgsl.market.rows import make_periods, make_rows
from rllib_pgsl.market.tables import Periods
from rllib_pgsl.settings.base import Section
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.settings.market import FeatureSettings, MarketSettings, with_columns


class EnvSettings(Section):
    data: DataSettings = DataSettings()
    market: MarketSettings = MarketSettings()
    features: FeatureSettings = FeatureSettings()
    validation: float = Field(0.0, ge=0, lt=1)


def load_periods(periods: Periods | Callable[[], Periods] | None = None, **given: Any) -> Periods:
    """Read the prices and make the tables, unless `periods` already holds or can fetch them.

    `data` is a source, a pandas object, or a mapping of the `data.` settings.
    """
    if periods is not None:
        if given:
            raise InputError(
                f"env_config: '{next(iter(given))}' cannot change tables that are already made. "
                "To score on unseen data, set 'validation' and read valid_sharpe."
            )
        return periods() if callable(periods) else periods
    source = None if isinstance(given.get("data", {}), Mapping) else given.pop("data")
    settings = EnvSettings.read(given, "env_config")
    data = with_columns(settings.data, settings.features)
    assets = load_assets(data.source if source is None else source, data)
    rows = make_rows(assets, settings.features, settings.market, check=True)
    dates = np.unique(rows.decided)
    if len(dates) < settings.market.lag + 3:
        raise InputError("env_config: too few bars for the features and the lag. Give more data.")
    boundary = dates[round((len(dates) - 1) * (1 - settings.validation))]
    train = rows.settled(None, boundary)
    valid = rows.settled(boundary, dates[-1]) if settings.validation else None
    if len(train) < 2 or (valid is not None and len(valid) < 2):
        raise InputError("env_config: too few bars for training and 'validation'. Give more data.")
    return make_periods(train, valid)[0]


def make_env(step_rewards: bool = False, **given: Any) -> TradingEnv:
    return TradingEnv(load_periods(**given).train, step_rewards)


def make_vector_env(num_envs: int, step_rewards: bool = False, **given: Any) -> TradingVectorEnv:
    return TradingVectorEnv(load_periods(**given).train, num_envs, step_rewards)
