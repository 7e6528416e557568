"""From an agent's levels to positions. Agents, baselines and payoff tables all pass through it."""

import numpy as np

from rllib_pgsl.market.panel import Panel
from rllib_pgsl.settings.market import MarketSettings


def size(levels: np.ndarray, panel: Panel, settings: MarketSettings) -> np.ndarray:
    """[..., cells] Positions, as fractions of each asset's share of equity.

    Level 1 is the whole share. A rule that changes this may read only what is known at each cell.
    """
    return levels
