"""The same loss and labels, on RLlib's Policy and RolloutWorker stack."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.policy.torch_policy_v2 import TorchPolicyV2
from torch import Tensor, nn

from rllib_pgsl.learning.batch import Batch
from rllib_pgsl.learning.network import Network
from rllib_pgsl.learning.objective import Objective, policy_statistics
from rllib_pgsl.learning.optimizer import Descent, gradient_norms, gradients_of, prepare_step
from rllib_pgsl.rllib.module import action_count, as_features, exploring_logits
from rllib_pgsl.rllib.steps import Steps
from rllib_pgsl.settings.training import Training

_ENDS = "trajectory_ends"


class PGSLModel(TorchModelV2, nn.Module):
    obs_space: gym.Space

    def __init__(self, observations: gym.Space, actions: gym.Space, network: Network) -> None:
        TorchModelV2.__init__(self, observations, actions, network.actions, {}, "pgsl")
        nn.Module.__init__(self)
        self.network = network

    def forward(self, input_dict: Any, state: Any, seq_lens: Any) -> tuple[Tensor, Any]:
        return self.network.logits(self.features(input_dict["obs_flat"]))[0].T, state

    def features(self, observations: Any) -> Tensor:
        return as_features(torch.as_tensor(observations), self.obs_space)


class PGSLTorchPolicy(TorchPolicyV2):
    def __init__(self, observation_space: gym.Space, action_space: gym.Space, config: Any) -> None:
        config = config if isinstance(config, dict) else config.to_dict()
        self.options = Training.read(
            {name: config[name] for name in Training.model_fields}, "config"
        )
        self.objective = Objective(self.options)
        self._learning_from: tuple[SampleBatch, Batch, Tensor] | None = None
        super().__init__(observation_space, action_space, config)

    @property
    def updates_done(self) -> int:
        return self.num_grad_updates // self.objective.epochs

    @updates_done.setter
    def updates_done(self, count: int) -> None:
        self.num_grad_updates = count * self.objective.epochs

    def loss(self, model: PGSLModel, dist_class: type, train_batch: SampleBatch) -> Tensor:
        """Cross-entropy, with returns or advantages as the labels."""
        features = model.features(train_batch[SampleBatch.OBS])
        outputs = model.network(features)
        # PPO's epochs pass the same batch again, and must keep its first probabilities.
        if self._learning_from is None or self._learning_from[0] is not train_batch:
            batch = self._batch(model, train_batch, features)
            self._learning_from = train_batch, batch, outputs.logits.detach()
        return self.objective(self._learning_from[1], outputs).sum()

    def postprocess_trajectory(self, sample_batch: SampleBatch, *_: Any, **__: Any) -> SampleBatch:
        sample_batch[_ENDS] = np.arange(len(sample_batch)) == len(sample_batch) - 1
        return sample_batch

    def make_model(self) -> PGSLModel:
        network = Network.of(
            self.options,
            gym.spaces.flatdim(self.observation_space),
            action_count(self.action_space),
            self.config["agent_seeds"] or (self.config["seed"] or 0,),
            self.config["fold"],
        )
        return PGSLModel(self.observation_space, self.action_space, network)

    def action_distribution_fn(
        self, model: PGSLModel, *, obs_batch: Any, explore: bool = False, **_: Any
    ) -> tuple[Tensor, type, list[Tensor]]:
        logits = model.network.logits(model.features(obs_batch[SampleBatch.OBS]))[0].T
        if explore:
            logits = exploring_logits(logits, self.options, self.updates_done)
        return logits, self.dist_class, []

    def optimizer(self) -> torch.optim.Optimizer:
        return Descent(self.model.parameters(), self.options)

    def extra_grad_process(
        self, optimizer: torch.optim.Optimizer, loss: Tensor
    ) -> dict[str, float]:
        norm = gradient_norms(gradients_of(optimizer), 1)
        prepare_step(optimizer, self.options, self.updates_done, 1)
        return {"grad_norm": float(norm), "total_loss": float(loss.detach())}

    @torch.no_grad()
    def statistics(self) -> dict[str, float]:
        """Of the batch last learned from."""
        assert self._learning_from is not None
        _, batch, before = self._learning_from
        measured = policy_statistics(batch, before, self.model.network.logits(batch.observations))
        return {name: float(value) for name, value in measured.items()}

    def _batch(self, model: PGSLModel, train_batch: SampleBatch, features: Tensor) -> Batch:
        def column(name: str) -> np.ndarray:
            return np.asarray(train_batch[name])

        def value_of(observations: np.ndarray) -> Tensor:
            return model.network(model.features(observations)).values[0]

        cut = column(_ENDS) & ~column(SampleBatch.TERMINATEDS)
        steps = Steps(
            column(SampleBatch.OBS),
            column(SampleBatch.ACTIONS),
            column(SampleBatch.REWARDS),
            np.flatnonzero(column(_ENDS)),
            np.flatnonzero(cut),
            column(SampleBatch.NEXT_OBS)[cut],
        )
        critic = value_of if self.objective.has_critic else None
        return steps.batch(features, self.updates_done, critic)
