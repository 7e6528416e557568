"""The chosen agents, stored as safetensors and JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError
from rllib_pgsl.fingerprint import Fingerprint
from rllib_pgsl.market.rows import Scaler
from rllib_pgsl.settings.experiment import Settings
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.trials import Arrays, read_arrays, write_arrays
from rllib_pgsl.store.trust import is_trusted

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
        code = {each: str(plugins.version(each)) for each in _code(agent.settings)}
        index.append(entry | scaling | {"code": code, "settings": settings})
    folder.write_json(_INDEX, index)


def load_agents(folder: RunFolder, trust_code: bool = False) -> list[Agent]:
    """Code that they name is loaded only if the user has run it before, or says to trust it."""
    with folder.reading(_INDEX):
        index = folder.read_json(_INDEX)
        agents = [_load(folder, entry) for entry in index]
        trained = {
            reference: Fingerprint(*entry["code"][reference].split("+"))
            for agent, entry in zip(agents, index, strict=True)
            for reference in _code(agent.settings)
        }
    if not trust_code and (unknown := [each for each in trained if not is_trusted(each)]):
        raise InputError(
            f"{folder.path}: predicting would run {', '.join(map(repr, unknown))}, which you have "
            "not run here. If you trust that code, add --trust-code, or trust_code=True in Python."
        )
    for reference, version in trained.items():
        if not plugins.version(reference).matches(version):
            raise InputError(
                f"{reference} has changed since the agents were trained with it. "
                "Restore it, or train again."
            )
    return agents


def _load(folder: RunFolder, entry: dict[str, Any]) -> Agent:
    return Agent(
        entry["fold"],
        np.datetime64(entry["since"]),
        entry["name"],
        Settings.read(entry["settings"], _INDEX),
        tuple(entry["feature_names"]),
        Scaler(**entry["scaler"]),
        read_arrays(folder, entry["file"]),
    )


def _code(settings: Settings) -> list[str]:
    """The user's code that decisions depend on."""
    return [each for each in (settings.features.function, settings.network) if each]
