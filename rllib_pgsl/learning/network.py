"""The actor and critic of a batch of independent agents."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError
from rllib_pgsl.learning import streams
from rllib_pgsl.learning.dense import Layers, weights_and_biases
from rllib_pgsl.learning.layout import Layout
from rllib_pgsl.market.tables import Market
from rllib_pgsl.settings.training import WITH_CRITIC, Training

Weights = Mapping[str, np.ndarray]
"""An actor's parameters by name, each with agents on its first axis."""
NetworkMaker = Callable[[int, int], nn.Module]
ALL = slice(None)


class Outputs(NamedTuple):
    logits: Tensor
    """[agents, actions, steps]"""
    values: Tensor | None = None
    """[agents, steps]"""


class Actor(Protocol):
    """As much of a `Network` as scoring needs."""

    agents: int

    @property
    def device(self) -> torch.device: ...
    def logits(self, observations: Tensor) -> Tensor: ...
    def export(self) -> dict[str, np.ndarray]: ...


class Stacked(nn.Module):
    """Named tensors with an axis of agents, held as one parameter of shape [agents, size]."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.layout = Layout({name: each.shape[1:] for name, each in tensors.items()})
        self.flat = nn.Parameter(self.layout.pack(list(tensors.values())))

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views by name, of the parameter or of its gradient."""
        return dict(zip(self.layout.shapes, self.layout.views(flat), strict=True))


class Perceptron(Stacked):
    """Fully connected ReLU layers, started as `torch.nn.Linear` starts them."""

    def __init__(self, widths: Sequence[int], keys: Sequence[int]) -> None:
        tensors: dict[str, Tensor] = {}
        for layer, (inputs, outputs) in enumerate(pairwise(widths)):
            own_keys = [streams.key(key, layer) for key in keys]
            draws = streams.uniform(streams.counters(own_keys, outputs, inputs + 1))
            start = (2 * draws - 1) / inputs**0.5
            spare_rows = int(layer < len(widths) - 2)
            tensors[f"layer{layer}"] = nn.functional.pad(start, (0, 0, 0, spare_rows))
        super().__init__(tensors)
        self._layers: Layers | None = None

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        return weights_and_biases(self.layout.views(flat))

    def forward(self, observations: Tensor, agents: slice = ALL) -> Tensor:
        flat = self.flat if agents == ALL else self.flat[agents]
        if self._layers is None or not self._layers.views(flat):
            self._layers = Layers(flat, self.layout)
        return self._layers(observations, flat)


class UsersNetwork(Stacked):
    """A user's `[batch, inputs] -> [batch, outputs]` module, with weights for each agent."""

    def __init__(self, make: NetworkMaker, inputs: int, outputs: int, keys: Sequence[int]) -> None:
        copies = []
        with torch.random.fork_rng(devices=[]):
            for key in keys:
                torch.manual_seed(key % 2**63)
                copies.append(make(inputs, outputs).eval())
            torch.manual_seed(0)  # Buffers are not stored, so all agents share the same ones.
            template = make(inputs, outputs).eval()
            _check_rows_are_independent(template, inputs, outputs)
        super().__init__(torch.func.stack_module_state(copies)[0])
        self._template = [template]  # In a list, so that its parameters are not registered.

    def forward(self, observations: Tensor, agents: slice = ALL) -> Tensor:
        template, outputs = self._template[0].to(observations.device), []
        flat = self.flat[agents]
        for own, seen in zip(flat.split(1), observations.expand(len(flat), -1, -1), strict=True):
            weights = {name: each[0] for name, each in self.named(own).items()}
            outputs.append(torch.func.functional_call(template, weights, seen.T.clone()).T)
        return torch.stack(outputs)


def _check_rows_are_independent(module: nn.Module, inputs: int, outputs: int) -> None:
    """A batch's rows are days, so a network that mixes them would read the future."""
    rows = torch.randn(8, inputs)
    whole = module(rows)
    if whole.shape != (8, outputs):
        raise InputError(
            f"network: expected [batch, {inputs}] to give [batch, {outputs}], "
            f"but a batch of 8 gave {list(whole.shape)}."
        )
    if not torch.allclose(module(rows[:4]), whole[:4], atol=1e-5):
        raise InputError("network: a row's output depends on later rows, which is look-ahead.")


class Network(nn.Module):
    def __init__(
        self,
        inputs: int,
        actions: int,
        seeds: Sequence[int],
        hidden: Sequence[int] = (64, 64),
        critic: Literal["shared", "separate"] | None = None,
        make: NetworkMaker | None = None,
        fold: int = 0,
    ) -> None:
        super().__init__()

        def part(name: str, outputs: int) -> Stacked:
            keys = [streams.key(name, seed, fold) for seed in seeds]
            if make:
                return UsersNetwork(make, inputs, outputs, keys)
            return Perceptron((inputs, *hidden, outputs), keys)

        self.agents, self.actions, self.shared = len(seeds), actions, critic == "shared"
        self.actor = part("actor", actions + self.shared)
        self.critic = part("critic", 1) if critic == "separate" else None

    @classmethod
    def of(
        cls, options: Training, inputs: int, actions: int, seeds: Sequence[int], fold: int = 0
    ) -> "Network":
        sharing: Literal["shared", "separate"] = "shared" if options.vf_share_layers else "separate"
        critic = sharing if options.method in WITH_CRITIC else None
        make = plugins.resolve(options.network) if options.network else None
        return cls(inputs, actions, seeds, options.hidden, critic, make, fold)

    @classmethod
    def restored(cls, options: Training, market: Market, weights: Weights) -> "Network":
        """The actors that have these weights, on the CPU."""
        seeds = range(len(next(iter(weights.values()))))
        network = cls.of(options, market.observation_size, len(market.rules.targets), seeds)
        network.critic = None
        network.load(weights)
        return network

    def forward(self, observations: Tensor) -> Outputs:
        """Observations are [agents, features, steps], or [1, ...] if all agents see the same."""
        outputs = self.actor(observations)
        if self.shared:
            return Outputs(outputs[:, :-1], outputs[:, -1])
        return Outputs(
            outputs, None if self.critic is None else self.critic(observations).squeeze(1)
        )

    def logits(self, observations: Tensor, agents: slice = ALL) -> Tensor:
        """The actors alone."""
        return self.actor(observations, agents)[:, : self.actions]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def export(self) -> dict[str, np.ndarray]:
        weights = self.actor.named(self.actor.flat.detach())
        return {name: each.numpy(force=True).copy() for name, each in weights.items()}

    @torch.no_grad()
    def load(self, weights: Weights) -> None:
        for name, view in self.actor.named(self.actor.flat).items():
            view.copy_(torch.tensor(weights[name]))
