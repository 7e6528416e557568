"""The `random` baseline: the agent's own positions, moved to dates that they were not meant for."""

from dataclasses import dataclass

import numpy as np

from rllib_pgsl.market.ledger import Ledger

MOST_DRAWS, FEWEST_DRAWS = 999, 19
ROWS_IN_ALL = 5_000_000
ROWS_AT_ONCE = 250_000


@dataclass(frozen=True, eq=False)
class RandomTrading:
    decisions: np.ndarray
    """[rows] The draw with the median Sharpe ratio."""
    draws: int


def trade_at_random(ledger: Ledger, decisions: np.ndarray) -> RandomTrading:
    """Rotate the decisions in time, which keeps turnover and exposure, and loses only timing."""
    draws = int(np.clip(ROWS_IN_ALL // len(decisions), FEWEST_DRAWS, MOST_DRAWS)) | 1
    # A small turn would leave slow positions nearly where they were.
    turns = np.random.default_rng(0).uniform(0.05, 0.95, draws)
    batches = np.array_split(turns, min(draws, 1 + draws * len(decisions) // ROWS_AT_ONCE))
    sharpes = np.concatenate([ledger.sharpe(rotate(ledger, decisions, some)) for some in batches])
    median = np.argsort(sharpes, kind="stable")[draws // 2]
    return RandomTrading(rotate(ledger, decisions, turns[[median]])[0], draws)


def rotate(ledger: Ledger, decisions: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """[draws, rows] Every asset turns by the same share of its length, so they still move together.

    Args:
        turns: [draws] From 0 to 1.
    """
    rotated = np.empty((len(turns), len(decisions)))
    for rows, _ in ledger.assets():
        length = rows.stop - rows.start
        rotations = np.lib.stride_tricks.sliding_window_view(np.tile(decisions[rows], 2), length)
        rotated[:, rows] = rotations[(turns * length).astype(int)]
    return rotated
