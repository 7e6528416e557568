"""`PGSLConfig`: RLlib's configuration object, with the options of `settings.Training`."""

from functools import cache
from typing import Any, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.connectors.module_to_env import GetActions
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from rllib_pgsl import ENV_NAME
from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.rllib.honoured import refuse_unread
from rllib_pgsl.rllib.learner import PGSLLearner
from rllib_pgsl.rllib.module import Epsilon, PGSLModule
from rllib_pgsl.settings.training import BUILT_IN, Training


class PGSLConfig(AlgorithmConfig):
    """`training()` takes every option in docs/settings.md under "Training", besides RLlib's own."""

    def __init__(self, algo_class: type | None = None) -> None:
        from rllib_pgsl.rllib.algorithm import PGSL

        # For the Policy stack. RLlib stashes it until `api_stack()` turns the new stack off.
        self.exploration_config = {"type": "StochasticSampling"}
        super().__init__(algo_class=algo_class or PGSL)
        self.training(**dict(Training()))
        self.fold = 0
        self.agent_seeds: tuple[int, ...] | None = None
        """The seeds in the batch. By default, `seeds` of them counting up from `seed`."""
        self.train_batch_size = 1000
        self.rollout_fragment_length = "auto"
        # A restarted runner takes a minute to report its error, which looks like a hang.
        self.restart_failed_env_runners = False
        self.sample_timeout_s = None
        self.log_sys_usage = False

    def training(self, **options: Any) -> Self:
        ours = {name: options.pop(name) for name in list(options) if name in Training.model_fields}
        self._refuse_unknown(options)
        super().training(**options)
        for name, value in ours.items():
            setattr(self, name, value)
        return self

    def update_from_dict(self, config_dict: dict[str, Any]) -> Self:
        self._refuse_unknown(config_dict)
        rest = {name: each for name, each in config_dict.items() if name != "model_config"}
        if "model_config" in config_dict:  # RLlib would assign to a property that has no setter.
            self.rl_module(model_config=config_dict["model_config"])
        return super().update_from_dict(rest)

    def options(self) -> Training:
        given = {name: getattr(self, name) for name in Training.model_fields}
        return Training.read(given, "PGSLConfig")

    @property
    def on_market(self) -> bool:
        return self.env == ENV_NAME

    @property
    def stepwise_because(self) -> str | None:
        """Why the batched market runner cannot be used, if it cannot."""
        reasons = {
            "another environment": not self.on_market,
            "the Policy stack": not self.enable_rl_module_and_learner,
            "a custom RLModule": self.uses_other_module,
            "a custom connector": self.has_connectors,
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    @property
    def has_connectors(self) -> bool:
        return bool(self._env_to_module_connector or self._module_to_env_connector)

    @property
    def uses_other_module(self) -> bool:
        return getattr(self._rl_module_spec, "module_class", None) not in (None, PGSLModule)

    def validate(self) -> None:
        refuse_unread(self, _defaults(self.enable_rl_module_and_learner))
        super().validate()
        options, because = self.options(), self.stepwise_because
        if options.method in BUILT_IN:
            raise InputError(f"PGSLConfig: '{options.method}' runs only under `rllib-pgsl run`.")
        try:
            options.refuse_unsupported(None, stepwise_because=because)
        except ValueError as error:
            raise InputError(f"PGSLConfig: {error}") from None
        if because and (options.seeds > 1 or options.device != "cpu"):
            raise InputError(
                f"PGSLConfig: several seeds or a GPU need the batched market, which {because} "
                "rules out. Run seeds as trials: seed=tune.grid_search([0, 1, 2])."
            )

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(module_class=PGSLModule)

    def get_default_learner_class(self) -> type:
        return PGSLLearner

    def build_learner_connector(self, *args: Any, **kwargs: Any) -> None:
        """The Learner makes its own batches, and building connectors slows every trial's start."""

    def build_module_to_env_connector(self, *args: Any, **kwargs: Any) -> Any:
        pipeline = super().build_module_to_env_connector(*args, **kwargs)
        pipeline.insert_before(GetActions, Epsilon(self.options()))
        return pipeline

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        if self.uses_other_module:
            return {"vf_share_layers": self.vf_share_layers}
        given = {name: getattr(self, name) for name in Training.model_fields}
        return {"options": given, "seeds": self.agent_seeds or (0,), "fold": self.fold}

    def _refuse_unknown(self, given: dict[str, Any]) -> None:
        """RLlib accepts any key, and a misspelt grid axis then gives identical trials."""
        for name in given:
            key = self._translate_special_keys(name, warn_deprecated=False)
            if not (
                hasattr(self, key)
                or hasattr(self, f"_{key}")
                or name.startswith("_")
                or name == "class"
            ):
                hint = did_you_mean(name, [*vars(self), "train_batch_size_per_learner"])
                raise InputError(f"PGSLConfig: unknown setting '{name}'. {hint}")


@cache
def _defaults(learner_stack: bool) -> PGSLConfig:
    return PGSLConfig().api_stack(learner_stack, learner_stack)
