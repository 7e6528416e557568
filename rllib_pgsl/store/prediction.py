"""The next position for each asset, from a finished run and the latest prices."""

from dataclasses import replace
from typing import Any

import numpy as np

from rllib_pgsl.data.asset import Asset, iso_date
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import IN_MEMORY, DataSettings
from rllib_pgsl.store.agents import Agent, load_agents
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.replay import replay


def predict(folder: RunFolder, source: Any, overrides: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """`source` is the run's own if None. `overrides` are `data.` settings for reading it."""
    folder.summary()
    manifest, agents = folder.manifest(), load_agents(folder)
    reading = DataSettings.read(manifest["data"]["reading"] | {"end": None} | overrides, "data")
    if source is None and reading.source == IN_MEMORY:
        raise InputError(f"{folder.path}: it was trained on a pandas object. Give the data again.")
    assets = load_assets(reading.source if source is None else source, reading, fresh=True)
    trained = manifest["data"]["assets"]
    if len(assets) == len(trained) == 1:
        names, assets = {next(iter(trained)): assets[0].name}, [_renamed(assets[0], trained)]
    else:
        names = {}
    _check_frequency(assets, trained)
    latest = replay(agents, assets)[1]
    if not latest:
        raise InputError(_no_decision(agents, assets))
    return {
        names.get(name, name): {
            "as_of": iso_date(newest.date),
            "position": newest.position,
            "probabilities": newest.probabilities,
            "lag": newest.agent.settings.market.lag,
            "fold": newest.agent.fold,
            "setting": newest.agent.name,
            "trained_on": name if name in trained else "other assets",
        }
        for name, newest in sorted(latest.items())
    }


def _renamed(asset: Asset, trained: dict[str, Any]) -> Asset:
    """A lone asset is named after its file, which a newer download need not be."""
    return replace(asset, name=next(iter(trained)))


def _check_frequency(assets: list[Asset], trained: dict[str, Any]) -> None:
    known = [facts["bars_per_year"] for facts in trained.values()]
    for asset in assets:
        if np.abs(np.log(asset.bars_per_year / np.array(known))).min() > np.log(2):
            learned = next(iter(trained.values()))["frequency"]
            raise InputError(
                f"{asset.name}: its bars are {asset.frequency}, and the agents learned on "
                f"{learned} ones. Give bars of the same length."
            )


def _no_decision(agents: list[Agent], assets: list[Asset]) -> str:
    first = iso_date(min(agent.since for agent in agents))
    return (
        f"{', '.join(asset.name for asset in assets[:3])}: no decision to make. The data must "
        f"reach {first}, when the first agent takes over, with enough bars before for its "
        "features, and be of an asset that an agent trades."
    )
