"""The one path that the chosen agents take. The backtest and `predict` share it, so they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.errors import InputError
from rllib_pgsl.learning.greedy import decide, probabilities
from rllib_pgsl.learning.network import Network
from rllib_pgsl.market.rows import Rows, make_rows
from rllib_pgsl.settings.market import FeatureSettings, MarketSettings
from rllib_pgsl.store.agents import Agent

_NEVER = np.datetime64("9999-12-31T23:59:59", "us")


@dataclass(frozen=True, eq=False)
class Latest:
    """An asset's newest decision."""

    date: np.datetime64
    position: float
    probabilities: dict[str, float]
    """By action: the position that it leads to, or `keep`."""
    agent: Agent


@dataclass(frozen=True, eq=False)
class Spell:
    """The decisions that one agent made while it was in force."""

    agent: Agent
    rows: Rows
    decisions: np.ndarray


def replay(
    agents: Sequence[Agent], assets: Sequence[Asset]
) -> tuple[list[Spell], dict[str, Latest]]:
    """Every decision from the first fold's start. Positions carry from one fold to the next."""

    @lru_cache(maxsize=1)
    def rows_of(features: FeatureSettings, market: MarketSettings) -> Rows:
        return make_rows(assets, features, market)

    spells, latest = [], dict[str, Latest]()
    for agent in sorted(agents, key=lambda agent: agent.fold):
        settings = agent.settings
        later = [
            other.since
            for other in agents
            if other.fold > agent.fold and other.settings.asset == settings.asset
        ]
        rows = rows_of(settings.features, settings.market).of_asset(settings.asset)
        rows = rows.where(
            (rows.decided >= agent.since) & (rows.decided < min(later, default=_NEVER))
        )
        if rows.feature_names != agent.feature_names:
            raise InputError(f"{settings.features.function} gives other columns than in training.")
        if len(rows):
            held = [latest[name].position if name in latest else 0.0 for name in rows.names]
            decisions, newest = _decide(agent, rows, np.array(held))
            spells.append(Spell(agent, rows, decisions))
            latest |= newest
    return spells, latest


def _decide(agent: Agent, rows: Rows, held: np.ndarray) -> tuple[np.ndarray, dict[str, Latest]]:
    market = rows.market(agent.scaler)
    rules, bounds = market.rules, market.ledger.bounds
    network = Network.restored(agent.settings, market, agent.weights)
    decisions = decide(network, market, "ensemble", held)[0]
    last = bounds[1:] - 1
    states = rules.state_of(np.where(last > bounds[:-1], decisions[last - 1], held))
    chances = probabilities(network, market.features[last], rules).mean(0).numpy()
    newest = {
        name: Latest(
            rows.decided[row],
            float(decisions[row]),
            dict(zip(rules.action_names, chances[:, states[i], i].tolist(), strict=True)),
            agent,
        )
        for i, (name, row) in enumerate(zip(rows.names, last, strict=True))
    }
    return decisions, newest
