"""The label makers. A method is a function that makes Y for `-sum_a Y[a, t] log pi(a | s_t)`.

Each takes a `Batch`, a `Policy` and the `Training` options, and gives [agents, actions, steps].
"""

from collections.abc import Callable

import torch
from torch import Tensor

from rllib_pgsl.learning.backward_pass import Alternatives
from rllib_pgsl.learning.batch import Batch
from rllib_pgsl.learning.policy import Policy, argmax, one_hot
from rllib_pgsl.learning.returns import episode_rewards, rewards_to_go
from rllib_pgsl.settings.training import Training

LabelMaker = Callable[[Batch, Policy, Training], Tensor]

_BASELINE_MEMORY = 0.9


def reinforce(batch: Batch, policy: Policy, options: Training) -> Tensor:
    """The action taken, weighted by a reward."""
    match options.weight:
        case "episode":
            weight = episode_rewards(batch)
        case "immediate":
            weight = batch.rewards
        case "to_go":
            weight = rewards_to_go(batch, 1.0)
        case "discounted":
            weight = rewards_to_go(batch, options.gamma)
    if options.baseline == "running":
        weight = weight - _running_mean(batch, weight)
    elif options.baseline:
        weight = weight - options.baseline
    return on_action_taken(batch, policy, weight.sign() if options.sign_labels else weight)


def a2c(batch: Batch, policy: Policy, options: Training) -> Tensor:
    """The action taken, weighted by its advantage."""
    return on_action_taken(batch, policy, batch.advantages)


def ppo(batch: Batch, policy: Policy, options: Training) -> Tensor:
    """As `a2c`, times the probability ratio, and 0 where the clipped surrogate is flat."""
    ratio = batch.taken(policy.optimised) / batch.first_chances
    clipped = batch.advantages.sign() * (ratio - 1) > options.clip_param
    return on_action_taken(batch, policy, batch.advantages * ratio * ~clipped)


def supervised(batch: Batch, policy: Policy, options: Training) -> Tensor:
    """The paper's experiment: every action, weighted by its reward over the worst one's."""
    market = _alternatives(batch)
    q = market.visited(market.action_values(options.gamma))
    return q - q.amin(1, keepdim=True)


def exact(batch: Batch, policy: Policy, options: Training) -> Tensor:
    """The mean of the sampled labels, in every state. `batch.presence` is each state's chance."""
    q = _alternatives(batch).action_values(options.gamma).flatten(2)
    v = (policy.mu * q).sum(1, keepdim=True)
    return policy.mu * (q - v)


def imitation(batch: Batch, policy: Policy, options: Training) -> Tensor:
    """Plain classification: the best action in hindsight, in the states that the agent visits."""
    market = _alternatives(batch)
    return one_hot(argmax(market.visited(market.hindsight_values())), policy.logits)


def entropy_bonus(policy: Policy) -> Tensor:
    """The label whose cross-entropy has the gradient of minus the entropy."""
    return -policy.pi * policy.logits.log_softmax(1)


def on_action_taken(batch: Batch, policy: Policy, weight: Tensor) -> Tensor:
    """`e * weight`, where `e` is the one-hot of the action taken."""
    return torch.zeros_like(policy.logits).scatter_(1, batch.actions[:, None], weight[:, None])


METHODS: dict[str, LabelMaker] = {
    maker.__name__: maker for maker in (reinforce, a2c, ppo, supervised, exact, imitation)
}


def _running_mean(batch: Batch, weight: Tensor) -> Tensor:
    """Of earlier batches only: a baseline that saw this batch would bias the gradient."""
    mean, earlier = batch.mean(weight), batch.memory.get("baseline")
    batch.memory["baseline"] = mean if earlier is None else mean.lerp(earlier, _BASELINE_MEMORY)
    return torch.zeros_like(mean) if earlier is None else earlier


def _alternatives(batch: Batch) -> Alternatives:
    assert batch.alternatives is not None, "Settings admit these methods only on the market."
    return batch.alternatives
