"""`PGSL`: policy gradient as supervised learning, as an RLlib Algorithm."""

import secrets
import tempfile
import time
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.policy.sample_batch import concat_samples
from ray.rllib.utils import metrics as keys
from ray.tune.execution.placement_groups import PlacementGroupFactory
from ray.tune.trainable import Trainable

from rllib_pgsl.errors import InputError
from rllib_pgsl.learning import streams
from rllib_pgsl.learning.monitor import Arrays, Monitor, prefixed, section
from rllib_pgsl.learning.returns import episode_rewards
from rllib_pgsl.market.factory import load_periods
from rllib_pgsl.rllib import market_runner, registration
from rllib_pgsl.rllib.config import PGSLConfig
from rllib_pgsl.rllib.lean_runner import LeanRunner, collect, refuse_other_autoreset
from rllib_pgsl.rllib.module import ModuleAsActor
from rllib_pgsl.rllib.policy import PGSLTorchPolicy
from rllib_pgsl.rllib.runners import ask_all
from rllib_pgsl.rllib.runtime import start_ray
from rllib_pgsl.rllib.steps import Steps

_PROGRESS = "pgsl_progress"

registration.register()
registration.start_ray_for_tune()


class PGSL(Algorithm):
    """On the market, each result also has `train_sharpe`, and `valid_sharpe` if data is held out.

    With `updates` set, the result of the last iteration says `done`.
    """

    config: PGSLConfig
    actor: Any
    """Our `Network`, or a user's RLModule in its likeness."""
    keeps_snapshots = False

    def __init__(self, config: Any = None, env: Any = None, **kwargs: Any) -> None:
        start_ray()
        registration.register()  # Tune's registry lasts for one Ray job.
        super().__init__(config or {}, env, **kwargs)

    @classmethod
    def get_default_config(cls) -> PGSLConfig:
        return PGSLConfig()

    @classmethod
    def get_default_policy_class(cls, config: PGSLConfig) -> type:
        return PGSLTorchPolicy

    @classmethod
    def default_resource_request(cls, config: Any) -> PlacementGroupFactory:
        request = super().default_resource_request(config)
        if config.get("device") != "cuda":
            return request
        main, *others = request.bundles
        return PlacementGroupFactory(
            [main | {"GPU": main.get("GPU") or 1}, *others], strategy=request.strategy
        )

    def setup(self, config: PGSLConfig) -> None:
        self.options = self.config.options()
        self._reported_config = self._describe_config()
        if self.options.device == "cuda" and not torch.cuda.is_available():
            raise InputError("device: torch sees no CUDA GPU here. Set device: cpu.")
        self.config = self._working_config(config)
        super().setup(self.config)
        self.batched = self.config.stepwise_because is None
        self.env_steps = np.zeros(self.options.seeds, int)  # For each agent.
        self.seconds, self.monitor = 0.0, None
        if self.config.enable_rl_module_and_learner:
            for runners in (
                None if self.batched else self.env_runner_group,
                self.eval_env_runner_group,
            ):
                if runners:
                    ask_all(runners, refuse_other_autoreset)
            self.learner = self.learner_group._learner
            module = self.learner.module[DEFAULT_MODULE_ID]
            self.actor = ModuleAsActor(module) if self.config.uses_other_module else module.network
            self.env_runner.module = module  # The local runner needs no copy, and no syncing.
        else:
            self.learner = self.get_policy()
            self.actor = self.learner.model.network
            self.env_runner_group.sync_weights()
        if self.config.on_market:
            periods = load_periods(self.config.env_config["periods"])
            self.config.env_config["periods"] = periods  # A checkpoint must outlive this Ray.
            self.monitor = Monitor(periods, self.options.patience, self.keeps_snapshots)
            self.monitor.measure(self.actor, 0, 0, 0)

    def training_step(self) -> dict[str, Any] | None:
        options, done = self.options, self.learner.updates_done
        count = options.updates_per_iteration or (10 if self.batched else 1)
        if options.updates and done < options.updates:
            count = min(count, options.updates - done)
        if not self.config.enable_rl_module_and_learner:
            return [self._update_policy() for _ in range(count)][-1]
        before = self.env_steps.sum()
        learn = self._update_on_market if self.batched else self._update_on_episodes
        for remaining in reversed(range(count)):
            learn(log=not remaining)
        steps = int(self.env_steps.sum() - before)
        trained = (keys.LEARNER_RESULTS, keys.ALL_MODULES, keys.NUM_ENV_STEPS_TRAINED_LIFETIME)
        self.metrics.log_value(trained, steps, reduce="lifetime_sum")
        if self.batched:  # The other runners count their own.
            sampled = (keys.ENV_RUNNER_RESULTS, keys.NUM_ENV_STEPS_SAMPLED)
            self.metrics.log_value(sampled, steps, reduce="sum")
            lifetime = (keys.ENV_RUNNER_RESULTS, keys.NUM_ENV_STEPS_SAMPLED_LIFETIME)
            self.metrics.log_value(lifetime, steps, reduce="lifetime_sum")
        return None

    def step(self) -> dict[str, Any]:
        started = time.perf_counter()
        result = super().step()
        self.seconds += time.perf_counter() - started
        if self.config.enable_rl_module_and_learner:
            self.statistics = self.learner.statistics
            result[keys.LEARNER_RESULTS][DEFAULT_MODULE_ID] = self.statistics
        result["update"] = self.learner.updates_done
        result["done"] = self.learner.updates_done >= (self.options.updates or np.inf)
        if self.monitor:
            result |= self.monitor.measure(
                self.actor, result["update"], self.env_steps, self.seconds
            )
            result["done"] |= self.monitor.finished
        return result

    def _update_on_market(self, log: bool) -> None:
        batch = market_runner.sample(self.env_runner_group, self.actor, self.learner.updates_done)
        self.learner.learn(batch, partial(self.actor, batch.observations), log)
        self.env_steps += batch.env_steps
        if log:
            key = (keys.ENV_RUNNER_RESULTS, keys.EPISODE_RETURN_MEAN)
            self.metrics.log_value(key, float(episode_rewards(batch).mean()), window=1)

    def _update_on_episodes(self, log: bool) -> None:
        runners = self.env_runner_group
        weights = None
        if runners.num_remote_workers():
            weights = {"rl_module": self.learner.module[DEFAULT_MODULE_ID].get_state()}
        parts: list[Steps] = []
        while sum(len(part.actions) for part in parts) < self.config.total_train_batch_size:
            replies = ask_all(runners, partial(collect, weights, self.learner.updates_done))
            parts += [steps for steps, _ in replies]
            self.metrics.aggregate([each for _, each in replies], key=keys.ENV_RUNNER_RESULTS)
        steps = Steps.joined(parts)
        self.learner.learn_from_steps(steps, log)
        self.env_steps += len(steps.actions)

    def _update_policy(self) -> dict[str, Any]:
        runners, policy, parts = self.env_runner_group, self.learner, list[Any]()
        while sum(map(len, parts)) < self.config.train_batch_size:
            parts += ask_all(runners, methodcaller("sample"))
        batch = concat_samples(parts).as_multi_agent()
        for _ in range(policy.objective.epochs):
            result = policy.learn_on_batch(batch[DEFAULT_MODULE_ID])
        self.statistics = result["learner_stats"] = result["learner_stats"] | policy.statistics()
        self.env_steps += len(batch)
        for name in (keys.NUM_ENV_STEPS_SAMPLED, keys.NUM_AGENT_STEPS_SAMPLED):
            self._counters[name] += len(batch)
        for name in (keys.NUM_ENV_STEPS_TRAINED, keys.NUM_AGENT_STEPS_TRAINED):
            self._counters[name] += len(batch)
        timestep = self._counters[keys.NUM_ENV_STEPS_SAMPLED]
        gradient_steps = {DEFAULT_MODULE_ID: policy.num_grad_updates}
        runners.sync_weights(
            global_vars={"timestep": timestep, "num_grad_updates_per_policy": gradient_steps},
            timeout_seconds=None,
        )
        return {DEFAULT_MODULE_ID: result}

    def _working_config(self, config: PGSLConfig) -> PGSLConfig:
        """Fixes the seeds, and reads the prices once, here, so that runners get ready tables."""
        config._is_frozen = False
        if config.agent_seeds is None:
            first = secrets.randbelow(2**31) if config.seed is None else config.seed
            config.agent_seeds = tuple(range(first, first + self.options.seeds))
        # RLlib gives runner i the seed + i, so neighbouring seeds would share streams.
        spaced = streams.key(config.agent_seeds, config.fold) % 2**31
        config.seed = spaced if config.stepwise_because else None
        if self.options.method == "reinforce":
            config.batch_mode = "complete_episodes"  # No critic can stand in for the rest.
        if config.enable_rl_module_and_learner:
            config.env_runner_cls = config.env_runner_cls or LeanRunner
        if config.on_market:
            self._prepare_market(config)
        config.freeze()
        return config

    def _prepare_market(self, config: PGSLConfig) -> None:
        given = {key: value for key, value in config.env_config.items() if key != "step_rewards"}
        periods = load_periods(**given)
        try:
            self.options.refuse_unsupported(periods.train.rules.reward, stepwise_because=None)
        except ValueError as error:
            raise InputError(f"PGSLConfig: {error}") from None
        stepwise = config.stepwise_because is not None
        step_rewards = stepwise and self.options.wants_step_rewards
        # RLlib copies its config to the object store, so tables already there go by reference.
        config.env_config = {"periods": given.get("periods", periods), "step_rewards": step_rewards}
        if not stepwise:
            config.env_runner_cls = market_runner.MarketRunner
            config._dont_auto_sync_env_runner_states = True  # Weights go with each request.

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """Lets Tune reuse an actor. Nothing of the last trial is kept."""
        self.cleanup()
        self.__init__(new_config, storage=self._storage)  # type: ignore[misc]
        return True

    def progress(self) -> Arrays:
        """All that an exact continuation needs, besides the weights and the optimizer."""
        counts = {"updates": self.learner.updates_done, "env_steps": self.env_steps}
        tensors = {f"memory/{name}": each for name, each in self.learner.objective.memory.items()}
        if self.batched:
            tensors["moments"] = self.env_runner.rollouts.payment.moments
        return (
            {name: np.array(value) for name, value in (counts | {"seconds": self.seconds}).items()}
            | {name: each.numpy(force=True) for name, each in tensors.items()}
            | prefixed("monitor", self.monitor.outcome() if self.monitor else {})
        )

    def restore_progress(self, progress: Arrays) -> None:
        tensor = partial(torch.tensor, device=self.options.device)
        self.learner.updates_done = int(progress["updates"])
        self.env_steps, self.seconds = progress["env_steps"].copy(), float(progress["seconds"])
        memory = section(progress, "memory")
        self.learner.objective.memory = {name: tensor(each) for name, each in memory.items()}
        if self.batched:
            self.env_runner.rollouts.payment.moments = tensor(progress["moments"])
        if self.monitor:
            self.monitor.restore(section(progress, "monitor"))

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return super().get_state(*args, **kwargs) | {_PROGRESS: self.progress()}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if _PROGRESS in state:
            self.restore_progress(state[_PROGRESS])

    def __getstate__(self) -> dict[str, Any]:
        """The Policy stack's checkpoint."""
        return super().__getstate__() | {_PROGRESS: self.progress()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.learner = self.get_policy()
        self.actor = self.learner.model.network
        self.restore_progress(state[_PROGRESS])

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """RLlib would copy the whole config, price tables included, into every result."""
        return Trainable.get_auto_filled_metrics(self, *args, **kwargs) | {
            "config": self._reported_config
        }

    def _describe_config(self) -> dict[str, Any]:
        described = self.config.to_dict()
        if self.config.on_market:
            plain = (dict, str, int, float)
            given = described["env_config"].items()
            described["env_config"] = {key: each for key, each in given if isinstance(each, plain)}
        return described

    def _setup_logdir(self) -> None:
        """Outside Tune, RLlib would make a folder in `~/ray_results` for every Algorithm."""
        if self._storage:
            super()._setup_logdir()
        else:
            self._scratch = tempfile.TemporaryDirectory(prefix="pgsl-log-")
            self._logdir = self._scratch.name
