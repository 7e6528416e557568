"""RLlib's Learner, around the one loss."""

from collections.abc import Callable
from typing import Any

import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.utils.torch_utils import convert_to_torch_tensor
from torch import Tensor

from rllib_pgsl.errors import InputError
from rllib_pgsl.learning.batch import Batch
from rllib_pgsl.learning.network import Outputs
from rllib_pgsl.learning.objective import Objective, policy_statistics
from rllib_pgsl.learning.optimizer import Descent, gradient_norms, gradients_of, prepare_step
from rllib_pgsl.rllib.module import action_count, as_features
from rllib_pgsl.rllib.steps import Steps

_BATCH, _OUTPUTS = "pgsl_batch", "pgsl_outputs"


class PGSLLearner(TorchLearner):
    def build(self) -> None:
        self.options = self.config.options()
        self.objective = Objective(self.options)
        self.agents = len(self.config.agent_seeds or (0,))
        self.updates_done = 0
        super().build()
        module = self.module[DEFAULT_MODULE_ID]
        action_count(module.action_space)
        if module.is_stateful():
            raise InputError("PGSL does not train recurrent RLModules.")
        if self.objective.has_critic and not isinstance(module, ValueFunctionAPI):
            raise InputError(f"'{self.options.method}' needs an RLModule with ValueFunctionAPI.")

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        self.weights = self.get_parameters(self.module[module_id].to(self.options.device))
        self.optimizer = Descent(self.weights, self.options)
        self.register_optimizer(module_id=module_id, optimizer=self.optimizer, params=self.weights)

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: dict[str, Any], fwd_out: dict[str, Any]
    ) -> Tensor:
        """The agents' summed loss. They share no weights, so each gets its own gradient."""
        return self.objective(batch[_BATCH], fwd_out[_OUTPUTS]).sum()

    def compute_gradients(
        self, loss_per_module: dict[str, Tensor], **kwargs: Any
    ) -> dict[Any, Any]:
        """As RLlib's, without the clearing and accumulating that cost a tenth of a small update."""
        learning = [each for each in self.weights if each.requires_grad]
        gradients = torch.autograd.grad(
            loss_per_module[DEFAULT_MODULE_ID], learning, allow_unused=True
        )
        for parameter, gradient in zip(learning, gradients, strict=True):
            parameter.grad = None if gradient is None else gradient.contiguous()
        return {self.get_param_ref(each): each.grad for each in self.weights}

    def postprocess_gradients(self, gradients_dict: dict[Any, Tensor]) -> dict[Any, Tensor]:
        self._norms = prepare_step(self.optimizer, self.options, self.updates_done, self.agents)
        return gradients_dict

    def apply_gradients(self, gradients_dict: dict[Any, Tensor]) -> None:
        """Take the step. RLlib would turn NaN into 0, and hide an agent that has diverged."""
        self.optimizer.step()

    def update(self, *, training_data: Any = None, episodes: Any = None, **kwargs: Any) -> Any:
        """One update from the episodes of a standard runner."""
        episodes = episodes or training_data.episodes
        self.learn_from_steps(Steps.of_episodes(episodes), log=True)
        return self.metrics.reduce()

    def learn_from_steps(self, steps: Steps, log: bool) -> None:
        module = self.module[DEFAULT_MODULE_ID]
        inputs = {Columns.OBS: convert_to_torch_tensor(steps.observations)}

        def forward() -> Outputs:
            outputs = module.forward_train(inputs)
            values = outputs.get(Columns.VF_PREDS)
            if values is None and self.objective.has_critic:
                values = module.compute_values(inputs, outputs.get(Columns.EMBEDDINGS))
            logits = outputs[Columns.ACTION_DIST_INPUTS].T[None]
            return Outputs(logits, None if values is None else values[None])

        def value_of(observations: Any) -> Tensor:
            return module.compute_values({Columns.OBS: convert_to_torch_tensor(observations)})

        features = as_features(inputs[Columns.OBS], module.observation_space)
        critic = value_of if self.objective.has_critic else None
        self.learn(steps.batch(features, self.updates_done, critic), forward, log)

    def learn(self, batch: Batch, forward: Callable[[], Outputs], log: bool) -> None:
        """One update, from tensors that are ready: connectors and copies would halve the speed."""
        before = outputs = batch.outputs or forward()
        for epoch in range(self.objective.epochs):
            if epoch:
                outputs = forward()
            loss = self.compute_loss_for_module(
                module_id=DEFAULT_MODULE_ID,
                config=self.config,
                batch={_BATCH: batch},
                fwd_out={_OUTPUTS: outputs},
            )
            gradients = self.compute_gradients({DEFAULT_MODULE_ID: loss})
            self.apply_gradients(self.postprocess_gradients(gradients))
        if log:
            with torch.no_grad():
                self._log(batch, loss, before.logits, forward().logits)
        self.updates_done += 1

    def _log(self, batch: Batch, loss: Tensor, before: Tensor, after: Tensor) -> None:
        norms = self._norms
        if norms is None:
            norms = gradient_norms(gradients_of(self.optimizer), self.agents)
        measured = policy_statistics(batch, before, after)
        measured |= {"grad_norm": norms, "total_loss": loss / self.agents}
        self.statistics = {name: float(values.mean()) for name, values in measured.items()}
        self.statistics["lr"] = self.options.lr_at(self.updates_done)
        self.statistics["epsilon"] = self.options.epsilon_at(self.updates_done)
