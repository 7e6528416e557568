"""One update on each path: gather a batch from the env runners, and learn from it."""

from functools import partial
from operator import methodcaller
from typing import Any

from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.policy.sample_batch import concat_samples
from ray.rllib.utils import metrics as keys

from rllib_pgsl.rllib import internals, market_runner
from rllib_pgsl.rllib.lean_runner import collect
from rllib_pgsl.rllib.runners import ask_all
from rllib_pgsl.rllib.steps import Steps


def on_market(algorithm: Any, log: bool) -> None:
    """Whole market episodes, for all seeds at once."""
    learner, network = algorithm.learner, algorithm.actor
    batch, outputs = market_runner.sample(algorithm.env_runner_group, network, learner.updates_done)
    learner.learn(batch, outputs, partial(network, batch.observations), log)
    if log:
        sampled = algorithm.env_runner.rollouts.steps
        algorithm.env_steps += sampled.numpy(force=True)
        sampled.zero_()
        key = (keys.ENV_RUNNER_RESULTS, keys.EPISODE_RETURN_MEAN)
        algorithm.metrics.log_value(key, float(batch.episode_returns().mean()), window=1)


def on_steps(algorithm: Any, log: bool) -> None:
    """Any environment, a step at a time."""
    runners, learner, weights = algorithm.env_runner_group, algorithm.learner, None
    if runners.num_remote_workers():
        weights = {"rl_module": learner.module[DEFAULT_MODULE_ID].get_state()}
    parts: list[Steps] = []
    while sum(len(part.actions) for part in parts) < algorithm.config.total_train_batch_size:
        replies = ask_all(runners, partial(collect, weights, learner.updates_done))
        parts += [steps for steps, _ in replies]
        algorithm.metrics.aggregate([each for _, each in replies], key=keys.ENV_RUNNER_RESULTS)
    steps = Steps.joined(parts)
    learner.learn_from_steps(steps, log)
    algorithm.env_steps += len(steps.actions)


def on_policy_stack(algorithm: Any) -> dict[str, Any]:
    """The same on the Policy stack, which returns its results in place of logging them."""
    runners, policy, parts = algorithm.env_runner_group, algorithm.learner, list[Any]()
    while sum(map(len, parts)) < algorithm.config.train_batch_size:
        parts += ask_all(runners, methodcaller("sample"))
    batch = concat_samples(parts).as_multi_agent()
    for _ in range(policy.options.epochs):
        result = policy.learn_on_batch(batch[DEFAULT_MODULE_ID])
    result["learner_stats"] |= {name: float(each) for name, each in policy.measure().items()}
    policy.statistics = result["learner_stats"]
    algorithm.env_steps += len(batch)
    counts = {
        "timestep": internals.count_policy_steps(algorithm, len(batch)),
        "num_grad_updates_per_policy": {DEFAULT_MODULE_ID: policy.num_grad_updates},
    }
    runners.sync_weights(global_vars=counts, timeout_seconds=None)
    return {DEFAULT_MODULE_ID: result}
