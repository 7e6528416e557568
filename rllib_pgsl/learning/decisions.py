"""The levels that agents decide on when they are scored. These are never sampled."""

import numpy as np
import torch
from torch import Tensor

from rllib_pgsl.learning.episodes import in_every_state
from rllib_pgsl.learning.network import Actor, Network, Weights
from rllib_pgsl.learning.policy import argmax
from rllib_pgsl.learning.scan import follow
from rllib_pgsl.market.market import Market
from rllib_pgsl.settings.training import Training

_BLOCK = 4096  # Cells at a time, so that memory stays bounded on long series.


@torch.no_grad()
def probabilities(network: Actor, market: Market, cells: np.ndarray) -> Tensor:
    """[agents, actions, states, cells]"""
    seen = torch.from_numpy(market.features.take(cells, axis=0)).to(network.device).T[None]
    levels = seen.new_tensor(market.actions.states)
    return network.logits(in_every_state(seen, levels)).softmax(1).unflatten(2, (len(levels), -1))


def decide(
    network: Actor, market: Market, mix: np.ndarray | None = None, held: np.ndarray | None = None
) -> np.ndarray:
    """[agents or ensembles, cells] The level of the likeliest action, or the mean level.

    Args:
        mix: [ensembles, agents] The weights by which each ensemble averages the agents'
            probabilities, on a path of its own. If None, each agent acts alone.
        held: [assets] The levels at the start. Flat if None.
    """
    actions, columns = market.actions, market.panel.columns
    order = np.concatenate(list(columns.values()))  # A path runs down one asset, then the next.
    opening = actions.state_of(np.zeros(len(columns)) if held is None else held[list(columns)])
    restart = np.full(len(market), -1)  # The state that follows, on an asset's last cell.
    restart[[cells[-1] for cells in columns.values()]] = np.roll(opening, -1)
    agents = network.agents if mix is None else len(mix)
    successors = torch.tensor(actions.successors.T).expand(agents, -1, -1)
    state, levels = torch.full((agents, 1, 1), opening[0]), np.empty((agents, len(market)))
    for cells in np.split(order, range(_BLOCK, len(order), _BLOCK)):
        chances = probabilities(network, market, cells)
        if mix is not None:  # In doubles, so that no rounding depends on the other ensembles.
            chances = torch.tensordot(torch.tensor(mix), chances.nan_to_num().double(), 1)
        if actions.mean:
            levels[:, cells] = actions.targets[:, 0] @ chances[:, :, 0].numpy(force=True)
            continue
        best = argmax(chances)[:, 0].cpu()
        if not actions.observes_position:
            levels[:, cells] = actions.targets[:, 0].take(best[:, 0].numpy())
            continue
        moves, forced = successors.gather(2, best), torch.from_numpy(restart[cells])
        onward = moves.where(forced < 0, forced)
        states = follow(onward, state)
        levels[:, cells] = actions.states.take(moves.gather(1, states)[:, 0].numpy())
        state = onward[..., -1:].gather(1, states[..., -1:])
    return levels


def decide_stored(
    options: Training,
    weights: Weights,
    market: Market,
    mix: np.ndarray | None = None,
    held: np.ndarray | None = None,
) -> np.ndarray:
    """`decide`, for stored weights: by default their one ensemble. No weights are the prior."""
    if not weights:
        return np.tile(np.asarray(market.prior), (1 if mix is None else len(mix), 1))
    network = Network.restored(options, market, weights)
    evenly = np.full((1, network.agents), 1 / network.agents)
    return decide(network, market, evenly if mix is None else mix, held)
