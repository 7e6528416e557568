"""The one place where positions become returns. Rewards, metrics and reports all read it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

RUIN = -1.0


def net_returns(
    position: np.ndarray, previous: np.ndarray, returns: np.ndarray, fee: float, borrow: float
) -> np.ndarray:
    """What a bar pays, after costs. An account cannot lose more than all of itself.

    Args:
        position: Held over the bar, as a fraction of equity. Arguments broadcast.
        previous: Held over the bar before.
        returns: The asset's return over the bar.
        fee: Fraction of the size traded.
        borrow: Fraction of the short size, for one bar.
    """
    costs = fee * np.abs(position - previous) + borrow * np.maximum(-position, 0)
    return np.maximum(position * returns - costs, RUIN)


def sharpe(returns: np.ndarray, bars_per_year: float) -> np.ndarray:
    """Annualised mean over sample deviation along the last axis; 0 where nothing varies."""
    if returns.shape[-1] < 2:
        return np.zeros(returns.shape[:-1])
    deviation = returns.std(-1, ddof=1)
    varies = ~(deviation < 1e-14)  # Written so that NaN stays NaN.
    return returns.mean(-1) / np.where(varies, deviation, np.inf) * np.sqrt(bars_per_year) + 0.0


@dataclass(frozen=True, eq=False)
class Ledger:
    """The bars that a run of decisions earns. Rows are grouped by asset, and in time order."""

    returns: np.ndarray
    """[rows] The return that each decision first earns, in excess of cash."""
    dates: np.ndarray
    """[rows] When that bar ends."""
    bounds: np.ndarray
    """[assets + 1] Asset `i` has rows `bounds[i]:bounds[i + 1]`, at least one."""
    bars_per_year: np.ndarray
    """[assets]"""
    fee: float
    yearly_borrow: float

    def assets(self) -> Iterator[tuple[slice, float]]:
        """Each asset's rows and its bars a year."""
        for (start, stop), bars in zip(pairwise(self.bounds), self.bars_per_year, strict=True):
            yield slice(start, stop), float(bars)

    def previous(self, positions: np.ndarray) -> np.ndarray:
        """[..., rows] What was held one bar earlier. Each asset starts flat."""
        earlier = np.roll(positions, 1, axis=-1)
        earlier[..., self.bounds[:-1]] = 0
        return earlier

    def settle(self, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions really held and their net returns, both [..., rows].

        They differ from `decisions` only after ruin, from which an asset stays flat.
        """
        held = np.array(decisions, dtype=float)
        previous, net = self.previous(held), np.empty_like(held)
        for rows, bars_per_year in self.assets():
            borrow = self.yearly_borrow / bars_per_year
            paid = net_returns(
                held[..., rows], previous[..., rows], self.returns[rows], self.fee, borrow
            )
            ruined = paid <= RUIN
            if ruined.any():
                gone = ruined.cumsum(-1) > ruined
                paid[gone] = held[..., rows][gone] = 0
            net[..., rows] = paid
        return held, net

    def portfolio(self, net: np.ndarray) -> np.ndarray:
        """[..., rows] to [..., calendar]: equal shares in the assets that are listed on each date.

        An asset whose market is shut keeps its share, and earns nothing that day.
        """
        if len(self.bars_per_year) == 1:
            return net
        total = np.zeros((*net.shape[:-1], len(self.calendar)))
        listed = np.zeros(len(self.calendar))
        for rows, _ in self.assets():
            slots = self._slots[rows]
            total[..., slots] += net[..., rows]
            listed[slots[0] : slots[-1] + 1] += 1
        return total / listed

    def sharpe(self, decisions: np.ndarray) -> np.ndarray:
        """[..., rows] to [...]: the portfolio's Sharpe ratio, after costs."""
        return sharpe(self.portfolio(self.settle(decisions)[1]), self.dates_per_year)

    @cached_property
    def calendar(self) -> np.ndarray:
        """Every date on which some asset has a bar."""
        return self.dates if len(self.bars_per_year) == 1 else np.unique(self.dates)

    @cached_property
    def dates_per_year(self) -> float:
        """The calendar's frequency, judged over the span of the asset with most bars."""
        rows, bars_per_year = max(self.assets(), key=lambda asset: asset[0].stop - asset[0].start)
        slots = self._slots[rows]
        return bars_per_year * float(slots[-1] - slots[0] + 1) / len(slots)

    @cached_property
    def _slots(self) -> np.ndarray:
        return np.searchsorted(self.calendar, self.dates)
