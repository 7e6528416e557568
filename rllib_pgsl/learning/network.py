"""The actor and critic of a batch of independent agents."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError
from rllib_pgsl.learning import streams
from rllib_pgsl.learning.agents import Agents
from rllib_pgsl.learning.linear import linear, relu_layer
from rllib_pgsl.market.market import Market
from rllib_pgsl.settings.training import Training

Weights = Mapping[str, np.ndarray]
"""An actor's parameters by name, each with agents on its first axis."""
ALL = slice(None)


class Outputs(NamedTuple):
    logits: Tensor
    """[agents, actions, steps]"""
    values: Any = None
    """[agents, steps], if there is a critic."""


class Actor(Protocol):
    """As much of a `Network` as scoring needs."""

    agents: int

    @property
    def device(self) -> torch.device: ...
    def logits(self, observations: Tensor) -> Tensor: ...
    def export(self) -> dict[str, np.ndarray]: ...


class Stacked(nn.Module):
    """One module for each agent, with all their weights in one parameter of [agents, size].

    Each weight is padded to whole cache lines. Vector code rounds by where an array starts and
    ends, and an agent must learn the same bits wherever it stands in its batch.
    """

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.shapes = {name: each.shape[1:] for name, each in weights.items()}
        rows = [each.detach().flatten(1) for each in weights.values()]
        padded = [nn.functional.pad(each, (0, -each.shape[1] % 16)) for each in rows]
        self.flat = nn.Parameter(torch.cat(padded, 1))
        self._sizes = [each.shape[1] for each in padded]

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views by name, of the parameter or of its gradient."""
        parts = zip(self.shapes.items(), flat.split_with_sizes(self._sizes, 1), strict=True)
        return {
            name: (part[:, : shape.numel()] if shape.numel() % 16 else part).view(-1, *shape)
            for (name, shape), part in parts
        }

    def forward(self, observations: Tensor, agents: slice = ALL) -> Tensor:
        """[agents or 1, features, steps] to [agents, outputs, steps].

        A CPU takes one agent at a time, so that a layer is still in cache for the next.
        """
        weights = list(self.named(self.flat if agents == ALL else self.flat[agents]).values())
        if not observations.is_cpu and isinstance(self, Perceptron):
            return self.one(weights, observations.expand(len(weights[0]), -1, -1))
        seen = [each.clone() for each in observations.unbind()]  # Copies all start alike.
        seen *= len(weights[0]) // len(seen)
        by_agent = zip(*(each.unbind() for each in weights), strict=True)
        outputs = list(map(self.one, by_agent, seen))
        for each in outputs[1:] if outputs[0].requires_grad else ():
            each.register_hook(torch.clone)  # And so do their gradients.
        return torch.stack(outputs)

    @torch.no_grad()
    def zero_last_layer(self) -> None:
        """Make every output 0. A layer is the weights whose names differ only in their kind."""
        named = self.named(self.flat)
        layers = [re.sub("weight|bias", "", name) for name in named]
        for layer, each in zip(layers, named.values(), strict=True):
            if layer == layers[-1]:
                each.zero_()

    def one(self, weights: Sequence[Tensor], observations: Tensor) -> Tensor:
        """One agent's [features, steps] to [outputs, steps]."""
        raise NotImplementedError


class Perceptron(Stacked):
    """Fully connected ReLU layers, started as `torch.nn.Linear` starts them."""

    def __init__(self, hidden: Sequence[int], inputs: int, outputs: int, keys: list[int]) -> None:
        weights: dict[str, Tensor] = {}
        for layer, (ins, outs) in enumerate(pairwise((inputs, *hidden, outputs))):
            places = streams.counters([streams.key(key, layer) for key in keys], outs, ins + 1)
            start = (2 * streams.uniform(places) - 1) / ins**0.5
            weights |= {f"weight{layer}": start[..., :-1], f"bias{layer}": start[..., -1:]}
        super().__init__(weights)

    def one(self, weights: Sequence[Tensor], observations: Tensor) -> Tensor:
        for layer in range(0, len(weights) - 2, 2):
            observations = relu_layer(weights[layer], weights[layer + 1], observations)
        return linear(weights[-2], weights[-1], observations)


class UsersNetwork(Stacked):
    """A user's `[batch, inputs] -> [batch, outputs]` module."""

    def __init__(
        self, make: Callable[..., Any], inputs: int, outputs: int, keys: list[int]
    ) -> None:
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

    def one(self, weights: Sequence[Tensor], observations: Tensor) -> Tensor:
        template = self._template[0].to(observations.device)
        named = dict(zip(self.shapes, weights, strict=True))
        return torch.func.functional_call(template, named, observations.T).T


def _check_rows_are_independent(module: nn.Module, inputs: int, outputs: int) -> None:
    """Refuse a network that mixes a batch's rows: any other row may be a later day."""
    rows = torch.randn(8, inputs)
    # Weights of its own may hide the mixing, as zeros do, until they are trained.
    weights = {name: torch.randn_like(each) / 4 for name, each in module.named_parameters()}
    apply = partial(torch.func.functional_call, module, weights)
    if (whole := apply(rows)).shape != (8, outputs):
        raise InputError(
            f"network: expected [batch, {inputs}] to give [batch, {outputs}], "
            f"but a batch of 8 gave {list(whole.shape)}."
        )
    halves = torch.cat([apply(rows[:4]), apply(rows[4:])])
    if not torch.allclose(halves, whole, 1e-4, 1e-5 * whole.abs().max().item(), equal_nan=True):
        raise InputError("network: a row's output depends on other rows, which is look-ahead.")


class Network(nn.Module):
    def __init__(self, agents: Agents, inputs: int, actions: int) -> None:
        super().__init__()
        options, critic = agents.options, agents.method.critic
        make: Any = partial(Perceptron, options.hidden)
        if options.network:
            make = partial(UsersNetwork, plugins.resolve(options.network))

        def part(name: str, outputs: int) -> Stacked:
            keys = [streams.key(name, seed, agents.fold) for seed in agents.seeds]
            return make(inputs - self.prior_rows, outputs, keys)

        self.agents, self.actions = len(agents), actions
        self.prior_rows = actions * options.starts_from_prior
        """The first inputs are the prior's log-probabilities, to which the actor adds."""
        self.shared = critic and options.vf_share_layers
        self.actor = part("actor", actions + self.shared)
        self.critic = part("critic", 1) if critic and not self.shared else None
        if self.prior_rows:
            self.actor.zero_last_layer()

    @classmethod
    def restored(cls, options: Training, market: Market, weights: Weights) -> "Network":
        """The actors that have these weights, on the CPU."""
        agents = Agents(options, range(len(next(iter(weights.values())))))
        network = cls(agents, market.observation_size, len(market.actions))
        network.load(weights)
        return network

    def forward(self, observations: Tensor) -> Outputs:
        """Observations are [agents, features, steps], or [1, ...] if all agents see the same."""
        outputs = self._act(observations, ALL)
        if self.shared:
            return Outputs(outputs[:, :-1], outputs[:, -1])
        return Outputs(outputs, None if self.critic is None else self.values(observations))

    def logits(self, observations: Tensor, agents: slice = ALL) -> Tensor:
        """The actors alone."""
        return self._act(observations, agents)[:, : self.actions]

    def values(self, observations: Tensor) -> Tensor:
        """The critics alone."""
        if self.critic is None:
            return self(observations).values
        return self.critic(observations[:, self.prior_rows :]).squeeze(1)

    def _act(self, observations: Tensor, agents: slice) -> Tensor:
        if not self.prior_rows:
            return self.actor(observations, agents)
        log_prior = nn.functional.pad(observations[:, : self.prior_rows], (0, 0, 0, self.shared))
        return self.actor(observations[:, self.prior_rows :], agents) + log_prior

    @property
    def device(self) -> torch.device:
        return self.actor.flat.device

    def export(self) -> dict[str, np.ndarray]:
        weights = self.actor.named(self.actor.flat.detach())
        return {name: each.numpy(force=True).copy() for name, each in weights.items()}

    @torch.no_grad()
    def load(self, weights: Weights) -> None:
        for name, view in self.actor.named(self.actor.flat).items():
            view.copy_(torch.tensor(weights[name]))
