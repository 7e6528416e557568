"""Reads newer data in the way that a run read its own."""

from pathlib import Path
from typing import Any

import numpy as np

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import IN_MEMORY, DataSettings, is_path


def newer_reading(stored: dict[str, Any], source: Any, overrides: dict[str, Any]) -> DataSettings:
    """The run's `data.` settings with no end, for `source`, and with absolute paths.

    `adjusted` vouches for one source only. `real_jumps` are facts, wherever prices come from.
    """
    if source is not None:
        overrides = overrides | {"source": source if isinstance(source, str | Path) else IN_MEMORY}
    reading = DataSettings.read(stored | {"end": None} | overrides, "data")
    given = reading.model_dump()
    places = [(given, "source"), (given, "asset_table")]
    for holder, key in places + [(each, "source") for each in given["join"].values()]:
        if holder[key] and is_path(holder[key]):
            holder[key] = str(Path(holder[key]).expanduser().resolve())
    own = source is None or given["source"] == stored["source"] != IN_MEMORY
    if not own and "adjusted" not in overrides:
        given["adjusted"] = False
    return DataSettings.read(given, "data")


def check_frequency(assets: list[Asset], trained: dict[str, Any]) -> None:
    known = [facts["bars_per_year"] for facts in trained.values()]
    for asset in assets:
        if np.abs(np.log(asset.bars_per_year / np.array(known))).min() > np.log(2):
            learned = next(iter(trained.values()))["frequency"]
            raise InputError(
                f"{asset.name}: its bars are {asset.frequency}, and the agents learned on "
                f"{learned} ones. Give bars of the same length."
            )
