"""Whole market episodes for many agents, with no loop over days.

Prices do not depend on actions, so one forward pass gives every day's logits. Where the agent
sees its position, it gives them for every position, and a scan finds the path that was taken.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rllib_pgsl.learning import streams
from rllib_pgsl.learning.backward_pass import Alternatives
from rllib_pgsl.learning.batch import Batch
from rllib_pgsl.learning.network import ALL, Network
from rllib_pgsl.learning.payment import Payment, swapped_sharpe
from rllib_pgsl.learning.policy import Policy
from rllib_pgsl.learning.scan import follow
from rllib_pgsl.learning.windows import Tape, Windows
from rllib_pgsl.market.tables import Market
from rllib_pgsl.settings.training import COUNTERFACTUAL, Training


class Play(NamedTuple):
    """What the agents did. It is all that a remote runner has to send back."""

    states: Tensor
    """[agents, steps]"""
    actions: Tensor
    """[agents, steps]"""
    chances: Tensor | None = None
    """[agents, actions, states, steps] For the methods that weigh the actions not taken."""


class Rollouts:
    def __init__(
        self, market: Market, options: Training, seeds: Sequence[int], fold: int = 0
    ) -> None:
        device = torch.device(options.device)
        self.options, self.tape = options, Tape(market, device)
        self.payment = Payment(market.rules.reward, len(seeds), device)
        self.states = len(market.rules.sizes)
        keys = [streams.key("episodes", seed, fold) for seed in seeds]
        places = streams.counters(keys, options.episodes_per_update, self.tape.width + 1).to(device)
        self._window_places, self._step_places = places[..., 0], places[..., 1:].contiguous()
        self._only_window = Windows(self.tape, torch.zeros_like(places[:1, :, 0]))

    def sample(self, network: Network, update: int) -> Batch:
        windows = self.windows(update)
        # The loss needs a gradient only in the states visited, unless it covers them all.
        reusable = self.states == 1 or self.options.method == "exact"
        if not reusable:
            return self.settle(self.play(network, update, windows), update, windows)
        outputs = network(windows.every_state)
        batch = self.settle(self._act(outputs.logits, update, windows, ALL, ALL), update, windows)
        batch.outputs = outputs
        return batch

    def windows(self, update: int, agents: slice = ALL, episodes: slice = ALL) -> Windows:
        if self.tape.count > 1:
            draws = streams.uniform(self._window_places[agents, episodes], update)
            return Windows(self.tape, (draws.double() * self.tape.count).long())
        if episodes == ALL:
            return self._only_window  # Its tables are already cut.
        return Windows(self.tape, self._only_window.index[:, episodes])

    @torch.no_grad()
    def play(
        self,
        network: Network,
        update: int,
        windows: Windows,
        agents: slice = ALL,
        episodes: slice = ALL,
    ) -> Play:
        logits = network.logits(windows.every_state, agents)
        return self._act(logits, update, windows, agents, episodes)

    def _act(
        self, logits: Tensor, update: int, windows: Windows, agents: slice, episodes: slice
    ) -> Play:
        policy = Policy.of(logits.unflatten(2, (self.states, -1)), self.options, update)
        draws = streams.uniform(self._step_places[agents, episodes], update)
        actions = policy.sample(draws.view(len(draws), 1, 1, -1)).squeeze(1)
        chances = policy.mu if self.options.method in COUNTERFACTUAL else None
        if self.states == 1:
            actions = actions.squeeze(1)
            return Play(torch.zeros_like(actions), actions, chances)
        moves = self.tape.successors.T.expand(len(actions), -1, -1).gather(2, actions)
        windows.by_episode(moves)[..., -1] = 0  # The next episode starts flat.
        states = follow(moves, torch.zeros_like(moves[:, :1, :1]))
        return Play(states[:, 0], actions.gather(1, states)[:, 0], chances)

    def settle(self, play: Play, update: int, windows: Windows) -> Batch:
        """Look up what the actions paid."""
        agents, steps = play.actions.shape
        cell = play.states.add(play.actions, alpha=self.states)[:, None]

        def taken(table: Tensor) -> Tensor:
            return table.flatten(1, 2).expand(agents, -1, -1).gather(1, cell)[:, 0]

        payoffs, live = taken(windows.payoffs), windows.real
        if windows.survives is not None:
            ruined = windows.by_episode(~taken(windows.survives))
            solvent = (ruined.cumsum(-1) <= ruined).flatten(1)
            live = solvent if live is None else solvent & live
        presence = None if live is None else live.expand(agents, -1).float()
        if presence is not None:
            payoffs = payoffs * presence
        rewards = self.payment.for_steps(payoffs, windows)
        batch = Batch(
            self._observations(play, windows),
            play.actions,
            rewards if presence is None else rewards * presence,
            windows.ends,
            presence=presence,
            alternatives=self._alternatives(play, payoffs, windows),
            update=update,
            env_steps=steps if presence is None else presence.sum(-1).long().numpy(force=True),
        )
        batch.episode_rewards = self.payment.for_episodes(payoffs, windows)
        return self._in_every_state(batch, windows) if self.options.method == "exact" else batch

    def _observations(self, play: Play, windows: Windows) -> Tensor:
        if self.states == 1 or self.options.method == "exact":
            return windows.every_state
        position = self.tape.sizes.take(play.states)[:, None]
        return torch.cat([windows.features.expand(len(position), -1, -1), position], 1)

    def _alternatives(self, play: Play, payoffs: Tensor, windows: Windows) -> Alternatives | None:
        if play.chances is None:
            return None
        final = self.states == 1 and windows.survives is None
        if final and self.payment.reward == "sharpe":
            rewards = swapped_sharpe(payoffs, windows.payoffs, windows)
        else:
            rewards = self.payment.for_steps(windows.payoffs, windows)
        if windows.real is not None:
            rewards = rewards * windows.real[:, None, None]
        return Alternatives(
            rewards,
            play.chances,
            self.tape.successors,
            windows.survives,
            windows.ends,
            play.states,
            final,
        )

    def _in_every_state(self, batch: Batch, windows: Windows) -> Batch:
        """For `exact`, a step is a (state, day) pair that counts as much as it is likely."""
        market = batch.alternatives
        if market is not None and not market.final:
            chance = market.occupancy()
            chance = chance if windows.real is None else chance * windows.real[:, None]
            batch.presence = (chance * self.states).flatten(1)  # The loss is a mean over pairs.
            batch.actions = batch.actions.repeat(1, self.states)
        return batch
