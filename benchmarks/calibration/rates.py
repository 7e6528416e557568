"""A rate that was seen, and the bounds that its claim allows."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.stats import binom

# How often a rate that is just as claimed falls past a bound. The quick part has many more rows.
QUICK_LUCK, PROCEDURE_LUCK = 0.002, 0.02


class Rate(NamedTuple):
    """How often an event came up, and the least and most often that it may."""

    event: str
    case: str
    count: int
    draws: int
    least: int
    most: int

    @property
    def met(self) -> bool:
        return self.least <= self.count <= self.most

    def cells(self) -> tuple[str, ...]:
        seen = f"{self.count:,} of {self.draws:,} ({self.count / self.draws:.1%})"
        bounds = f"{self.least:,} to {self.most:,}"
        return self.event, self.case, seen, bounds, "met" if self.met else "NOT MET"


def rate(
    event: str,
    case: str,
    happened: Sequence[bool],
    low: float,
    high: float,
    luck: float = QUICK_LUCK,
) -> Rate:
    """The count of an event whose true rate is claimed to be between `low` and `high`."""
    draws = len(happened)
    least, most = int(binom.ppf(luck, draws, low)), int(binom.isf(luck, draws, high))
    return Rate(event, case, int(sum(happened)), draws, least, most)
