"""Policy gradient as supervised learning, on Ray RLlib and Tune.

Names load on first use, so that importing the package costs neither Ray nor torch.
"""

import sys
from importlib import import_module
from typing import Any

import gymnasium

ENV_NAME = "pgsl/Trading-v0"

_HOMES = {
    "run": "api.running",
    "predict": "api.daily",
    "update": "api.daily",
    "score": "api.judging",
    "compare": "api.judging",
    "Result": "api.result",
    "InputError": "errors",
    "IncompleteRunError": "errors",
    "env_config": "market.factory",
    "positions_of": "market.policies",
    "PGSL": "rllib.algorithm",
    "PGSLConfig": "rllib.algorithm",
    "PGSLTorchPolicy": "rllib.policy",
    "start_ray": "rllib.runtime",
    "stop_ray": "rllib.runtime",
    "share": "rllib.shipping",
}
__all__ = ["ENV_NAME", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


gymnasium.register(
    ENV_NAME,
    entry_point="rllib_pgsl.market.factory:make_env",
    vector_entry_point="rllib_pgsl.market.factory:make_vector_env",
)
if "ray.tune" in sys.modules:
    import_module(f"{__name__}.rllib.registration").register()
