"""Walk-forward folds. They depend on the dates alone, never on a price."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from rllib_pgsl.errors import InputError
from rllib_pgsl.market.market import Market
from rllib_pgsl.settings.experiment import SplitSettings

_SHORTEST_LAST_TEST = 20


@dataclass(frozen=True)
class Fold:
    """A training, a validation and a test period, each dated by its first decision.

    A period may learn only from returns that are known by the next period's first decision, so
    `lag` decisions are purged at each boundary.
    """

    index: int
    train_start: np.datetime64
    valid_start: np.datetime64 | None
    test_start: np.datetime64
    test_end: np.datetime64 | None
    """None for the last fold, which refits for `predict` and has no test period."""
    retrained: bool = False
    """It has made its choice, and now trains on its validation period too."""

    def train(self, market: Market) -> Market:
        until = self.test_start if self.valid_start is None else self.valid_start
        return market.known_by(until, since=self.train_start)

    def valid(self, market: Market) -> Market | None:
        if self.valid_start is None:
            return None
        return market.known_by(self.test_start, since=self.valid_start)

    def test(self, market: Market) -> Market | None:
        return None if self.test_end is None else market.between(self.test_start, self.test_end)


def make_folds(dates: Sequence[np.ndarray], split: SplitSettings) -> list[Fold]:
    """Cut the calendar of all assets' dates into folds."""
    calendar = dates[0] if len(dates) == 1 else np.unique(np.concatenate(dates))
    last = len(calendar) - 1
    if split.test_start is None:
        first_test = round(last * (1 - split.test_fraction))
    else:
        first_test = int(calendar.searchsorted(np.datetime64(split.test_start)))
        if not 0 < first_test < last:
            span = " to ".join(np.datetime_as_string(calendar[[0, -1]], "D"))
            raise InputError(
                f"split.test_start: {split.test_start} is not inside the data, which runs from "
                f"{span}. Move it, or give data on both sides of it."
            )
    edges = _edges(calendar, first_test, split)
    validation = round(first_test * split.validation)
    periods = [*pairwise(edges), *[(last, None)] * split.refit]
    return [
        Fold(
            index,
            calendar[start - first_test if split.window == "rolling" else 0],
            calendar[start - validation] if split.validation else None,
            calendar[start],
            None if stop is None else calendar[stop],
        )
        for index, (start, stop) in enumerate(periods)
    ]


def _edges(calendar: np.ndarray, first_test: int, split: SplitSettings) -> list[int]:
    """Where each test period starts, and where the last one ends."""
    last = len(calendar) - 1
    if split.months is None:
        return list(np.linspace(first_test, last, int(split.folds) + 1).round().astype(int))
    dates = pd.date_range(*calendar[[first_test, last]], freq=pd.DateOffset(months=split.months))
    starts = np.unique(calendar.searchsorted(dates.as_unit("us").to_numpy()))[1:]
    # A last period too short to judge is part of the one before.
    return [first_test, *starts[starts < last - _SHORTEST_LAST_TEST], last]
