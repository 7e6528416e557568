"""Argmax decisions on a market: the only kind that is ever scored."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from rllib_pgsl.learning.network import Actor
from rllib_pgsl.learning.policy import argmax
from rllib_pgsl.learning.scan import follow
from rllib_pgsl.learning.windows import in_every_state
from rllib_pgsl.market.tables import Market, Rules

Who = Literal["seeds", "ensemble", "both"]
_BLOCK = 4096  # Rows at a time, so that memory stays bounded on long series.


@torch.no_grad()
def probabilities(network: Actor, features: np.ndarray, rules: Rules) -> Tensor:
    """[agents, actions, states, rows], from features of shape [rows, features]."""
    seen = torch.tensor(np.ascontiguousarray(features.T), device=network.device)[None]
    sizes = torch.tensor(rules.sizes, dtype=seen.dtype, device=seen.device)
    logits = network.logits(in_every_state(seen, sizes))
    return logits.softmax(1).unflatten(2, (len(sizes), -1))


def decide(
    network: Actor, market: Market, who: Who = "seeds", held: np.ndarray | None = None
) -> np.ndarray:
    """[agents, rows] The position that each agent decides on.

    Args:
        who: The `ensemble` takes the agents' mean probabilities, on a path of its own. With
            `both`, it is the last row.
        held: [assets] The positions at the start. Flat if None.
    """
    rules, bounds = market.rules, market.ledger.bounds
    opening = rules.state_of(np.zeros(len(bounds) - 1) if held is None else held)
    restart = np.full(bounds[-1], -1)  # The state that follows, on an asset's last row.
    restart[bounds[1:-1] - 1] = opening[1:]
    agents = network.agents * (who != "ensemble") + (who != "seeds")
    successors = torch.tensor(rules.successors.T).expand(agents, -1, -1)
    state = torch.full((agents, 1, 1), opening[0])
    positions = np.empty((agents, bounds[-1]))
    for first in range(0, bounds[-1], _BLOCK):
        rows = slice(first, first + _BLOCK)
        chances = probabilities(network, market.features[rows], rules)
        if who != "seeds":
            chances = torch.cat([chances, chances.mean(0, keepdim=True)])[-agents:]
        actions = argmax(chances)[:, 0].cpu()
        if not rules.observes_position:
            positions[:, rows] = rules.targets[:, 0].take(actions[:, 0].numpy())
            continue
        moves, forced = successors.gather(2, actions), torch.tensor(restart[rows])
        onward = moves.where(forced < 0, forced)
        states = follow(onward, state)
        positions[:, rows] = rules.sizes.take(moves.gather(1, states)[:, 0].numpy())
        state = onward[..., -1:].gather(1, states[..., -1:])
    return positions
