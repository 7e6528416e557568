"""The market's entry in Tune's registry of environments."""

from typing import Any

from ray import tune

from rllib_pgsl import ENV_NAME


def _create_env(env_config: dict[str, Any]) -> Any:
    from rllib_pgsl.market.factory import make_env, make_vector_env

    return (make_vector_env if "num_envs" in env_config else make_env)(**env_config)


def register() -> None:
    tune.register_env(ENV_NAME, _create_env)
