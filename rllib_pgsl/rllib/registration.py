"""What importing this module tells Tune: the environment's name, and how to start Ray."""

from typing import Any

from ray import tune
from ray.tune import tune as tune_module

from rllib_pgsl import ENV_NAME
from rllib_pgsl.rllib.runtime import start_ray


def _create_env(env_config: dict[str, Any]) -> Any:
    from rllib_pgsl.market.factory import make_env, make_vector_env

    return (make_vector_env if "num_envs" in env_config else make_env)(**env_config)


def register() -> None:
    tune.register_env(ENV_NAME, _create_env)


def start_ray_for_tune() -> None:
    """`tune.run` starts Ray before it touches the trainable, and offers no hook."""
    tune_module._ray_auto_init = lambda entrypoint: start_ray()
