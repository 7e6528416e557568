"""The chosen agents, stored as safetensors and JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError
from rllib_pgsl.fingerprint import PYTHON
from rllib_pgsl.market.rows import Scaler
from rllib_pgsl.settings.experiment import Settings
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.trials import Arrays, read_arrays, write_arrays

_INDEX = "agents/index.json"


@dataclass(frozen=True, eq=False)
class Agent:
    """One fold's chosen ensemble. It is in force from `since` until a later fold's takes over."""

    fold: int
    since: np.datetime64
    name: str
    settings: Settings
    feature_names: tuple[str, ...]
    scaler: Scaler
    weights: Arrays


def save_agents(folder: RunFolder, agents: Sequence[Agent]) -> None:
    index = []
    for number, agent in enumerate(agents):
        file = f"agents/{number}.safetensors"
        write_arrays(folder, file, agent.weights)
        entry = {"fold": agent.fold, "since": str(agent.since), "name": agent.name, "file": file}
        settings = agent.settings.model_dump(mode="json", exclude={"grid", "variants", "search"})
        scaling = {"feature_names": agent.feature_names, "scaler": asdict(agent.scaler)}
        index.append(entry | scaling | {"code": _versions(agent.settings), "settings": settings})
    folder.write_json(_INDEX, index)


def load_agents(folder: RunFolder) -> list[Agent]:
    return [_load(folder, entry) for entry in folder.read_json(_INDEX)]


def _load(folder: RunFolder, entry: dict[str, Any]) -> Agent:
    settings = Settings.read(entry["settings"], _INDEX)
    for reference, version in _versions(settings).items():
        trained = entry["code"][reference]
        if trained.startswith(PYTHON) and trained != version:
            raise InputError(
                f"{reference} has changed since the agents were trained with it. "
                "Restore it, or train again."
            )
    return Agent(
        entry["fold"],
        np.datetime64(entry["since"]),
        entry["name"],
        settings,
        tuple(entry["feature_names"]),
        Scaler(**entry["scaler"]),
        read_arrays(folder, entry["file"]),
    )


def _versions(settings: Settings) -> dict[str, str]:
    """Of the user's code that decisions depend on."""
    used = filter(None, (settings.features.function, settings.network))
    return {reference: plugins.version(reference) for reference in used}
