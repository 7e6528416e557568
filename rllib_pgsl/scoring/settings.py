"""What `score` can be told. A setting that only training reads is refused by name."""

from collections.abc import Mapping
from typing import Any, Literal

from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.settings.base import Section
from rllib_pgsl.settings.config_file import load_settings
from rllib_pgsl.settings.data import FileSettings
from rllib_pgsl.settings.experiment import Settings, dotted
from rllib_pgsl.settings.market import MarketSettings
from rllib_pgsl.settings.overrides import assign

_OF_TRAINING = {"mode", "reward", "risk_aversion", "episode_length"}
_MARKET = set(MarketSettings.model_fields) - _OF_TRAINING
_WHOLE = ("data", "benchmark", "prior", "description")
_SHARED = (*_WHOLE, "split.test_start", *(f"market.{name}" for name in _MARKET))


class ScoreSettings(Section):
    gaps: Literal["hold", "flat"] | None = None
    """What a bar with no position means: the last one is held, or none is."""
    weights: bool = False
    """Whether values are fractions of all equity, and not of each asset's equal share."""
    per_asset: bool = False
    """Whether a function is given each asset's bars in turn, and not all prices at once."""
    file: FileSettings = FileSettings()


def read_settings(
    inherited: Mapping[str, Any], overrides: Mapping[str, Any]
) -> tuple[Settings, ScoreSettings]:
    """The settings that `score` shares with a run, and its own."""
    shared: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in dotted(dict(overrides)).items():
        if key.partition(".")[0] in ScoreSettings.model_fields:
            assign(own, key, value, "settings")
        else:
            _refuse_unread(key)
            shared[key] = value
    settings = load_settings(inherited, shared)[1]
    if "market.act" in shared and not settings.prior:
        raise InputError("market.act: `score` reads it only for a prior. Remove it, or set prior.")
    return settings, ScoreSettings.read(own, "settings")


def in_use(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a run's settings that bear on a score."""
    market = {name: value for name, value in settings["market"].items() if name in _MARKET}
    return {name: settings[name] for name in _WHOLE if name in settings} | {"market": market}


def _refuse_unread(key: str) -> None:
    group, _, name = key.partition(".")
    if key in _SHARED or group in _WHOLE or (group == "market" and name not in _OF_TRAINING):
        return
    if group in Settings.model_fields:
        raise InputError(
            f"{key}: it is a setting of training, and `score` trains nothing. Remove it."
        )
    in_market = f"market.{key}" if key in _MARKET else key
    hint = did_you_mean(in_market, [*_SHARED, *ScoreSettings.model_fields])
    raise InputError(f"settings: unknown setting '{key}'. {hint}")
