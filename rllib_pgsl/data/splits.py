"""Tells an unadjusted split from a real crash, as far as prices alone can.

A split moves the price by a round ratio, times an ordinary day's return. A crash lands anywhere:
Apple's 52% fall on 2000-09-29 is 3.8% away from a halving.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# 3-for-2 is absent: real falls of a third are too common to stop a run for, so they only warn.
RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100, 1000])
ORDINARY_RETURN = 0.03
NOTABLE = 1.45
HARDLY_EVER_REAL = 2.6


@dataclass(frozen=True)
class Jump:
    at: int
    split: str | None
    """What it looks like, such as '2-for-1 split'. None if it is more likely real."""


def find_jumps(prices: np.ndarray, adjusted: bool) -> Iterator[Jump]:
    """Large moves. Prices labelled as adjusted are doubted only at a round ratio."""
    moves = np.diff(np.log(prices))
    for before in np.flatnonzero(np.abs(moves) > np.log(NOTABLE)):
        size = abs(moves[before])
        misses = np.abs(size - np.log(RATIOS))
        if misses.min() <= ORDINARY_RETURN or (not adjusted and size > np.log(HARDLY_EVER_REAL)):
            ratio = RATIOS[misses.argmin()]
            split = f"{ratio}-for-1 split" if moves[before] < 0 else f"1-for-{ratio} reverse split"
            yield Jump(int(before) + 1, split)
        elif not adjusted:
            yield Jump(int(before) + 1, None)
