"""Who is timed: each trainer's environment and settings, on a given problem."""

from typing import NamedTuple

from benchmarks.peers.work import HIDDEN, MARKET
from rllib_pgsl.methods import METHODS

OURS = [name for name, method in METHODS.items() if not method.built_in]


class Entrant(NamedTuple):
    environment: str
    kind: str
    """A class in `trainers`."""
    settings: dict
    updates: int = 25
    """In one call."""

    def make(self, workers):
        return workers.make(self.environment, self.kind, **self.settings)


def ours(problem, method, market=None, kind="ours:Public", **training):
    env_config = {"data": problem.source, "market": MARKET | (market or {})}
    training |= {"method": method, "hidden": HIDDEN}
    return Entrant("ours", kind, {"env_config": env_config, **training})


def peer(problem, name, **training):
    """`training` has `lr`, `gamma`, the steps in a `batch`, and the `envs` that share them."""
    settings = {"tables": problem.tables, "hidden": HIDDEN, **training}
    if name in METHODS:
        environment = "ray-2.7.2" if METHODS[name].legacy else "ours"
        return Entrant(environment, "built_in:BuiltIn", settings | {"method": name}, updates=1)
    kind = {"rejax": "rejax_ppo:Rejax", "stable-baselines3": "sb3_a2c:StableBaselines"}[name]
    return Entrant(name, kind, settings)
