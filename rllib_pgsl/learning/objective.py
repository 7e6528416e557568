"""From a batch to each agent's loss. The Learner and the Policy both call this."""

import torch
from torch import Tensor

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError
from rllib_pgsl.learning.batch import Batch
from rllib_pgsl.learning.labels import METHODS, LabelMaker, entropy_bonus
from rllib_pgsl.learning.loss import squared_error, weighted_cross_entropy
from rllib_pgsl.learning.network import Outputs
from rllib_pgsl.learning.policy import Policy
from rllib_pgsl.learning.returns import advantages
from rllib_pgsl.settings.training import WITH_CRITIC, Training


class Objective:
    def __init__(self, options: Training) -> None:
        self.options = options
        self.make_labels: LabelMaker = (
            plugins.resolve(options.labels) if options.labels else METHODS[options.method]
        )
        self.has_critic = options.method in WITH_CRITIC
        self.epochs = options.ppo_epochs if options.method == "ppo" else 1
        self.memory: dict[str, Tensor] = {}

    def __call__(self, batch: Batch, outputs: Outputs) -> Tensor:
        """[agents] The loss."""
        policy = Policy.of(outputs.logits, self.options, batch.update)
        with torch.no_grad():
            if not hasattr(batch, "memory"):
                self._prepare(batch, policy, outputs.values)
            labels = self._labels(batch, policy)
        loss = weighted_cross_entropy(outputs.logits, labels)
        if outputs.values is None or not self.has_critic:
            return loss
        critic_loss = squared_error(outputs.values, batch.value_targets, batch.presence)
        return loss.add(critic_loss, alpha=self.options.vf_loss_coeff)

    def _labels(self, batch: Batch, policy: Policy) -> Tensor:
        labels = self.make_labels(batch, policy, self.options)
        if labels.shape != policy.logits.shape:
            raise InputError(
                f"labels: expected [agents, actions, steps] = {list(policy.logits.shape)}, "
                f"not {list(labels.shape)}."
            )
        if policy.epsilon and not policy.greedy:
            # Turns the gradient of log pi into that of log mu, the policy that was sampled.
            labels = labels * ((1 - policy.epsilon) * policy.pi / policy.mu)
        if self.options.entropy_coeff:
            labels = labels + self.options.entropy_coeff * entropy_bonus(policy)
        return labels if batch.presence is None else labels * batch.presence[:, None]

    def _prepare(self, batch: Batch, policy: Policy, values: Tensor | None) -> None:
        options, batch.memory = self.options, self.memory
        if options.method == "ppo":
            batch.first_chances = batch.taken(policy.optimised).clamp(min=1e-30)
        if values is None or not self.has_critic:
            return
        lambdas = {"monte_carlo": 1.0, "td": 0.0, "gae": options.gae_lambda}
        estimates = {
            name: advantages(batch, values, options.gamma, lambdas[name])
            for name in {options.advantage, options.critic_target}
        }
        batch.advantages = estimates[options.advantage]
        batch.value_targets = estimates[options.critic_target] + values
        if options.normalize_advantages:
            centred = batch.advantages - batch.mean(batch.advantages)
            batch.advantages = centred / (batch.mean(centred.square()).sqrt() + 1e-8)


@torch.no_grad()
def policy_statistics(batch: Batch, before: Tensor, after: Tensor) -> dict[str, Tensor]:
    """[agents] Entropy, KL across one update and action shares, from the logits either side."""
    log_pi = before.log_softmax(1)
    pi = log_pi.exp()
    per_step = {
        "entropy": -(pi * log_pi).sum(1),
        "kl": (pi * (log_pi - after.log_softmax(1))).sum(1),
    }
    per_step |= {f"action_share_{a}": (batch.actions == a).float() for a in range(pi.shape[1])}
    return {name: batch.mean(values)[:, 0] for name, values in per_step.items()}
