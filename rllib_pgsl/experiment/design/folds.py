"""Walk-forward folds. They depend on the dates alone, never on a price."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import iso_date
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.market import Market
from rllib_pgsl.settings.experiment import SplitSettings

_SHORTEST_LAST_TEST = 20
_DATES = ("train_start", "valid_start", "test_start", "test_end")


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
    """None for a refit, until an update brings it returns to be tested on."""
    refit: bool = False
    """It was made on the newest data, before any of its test period was known."""
    retrained: bool = False
    """It has made its choice, and now trains on its validation period too."""

    def dates(self) -> dict[str, str | None]:
        dates = {name: getattr(self, name) for name in _DATES}
        return {name: None if each is None else iso_date(each) for name, each in dates.items()}

    def written(self) -> dict[str, Any]:
        """As the manifest pins it."""
        return {"index": self.index, "refit": self.refit, **self.dates()}

    @classmethod
    def read(cls, written: dict[str, Any]) -> "Fold":
        dates = {name: written[name] and np.datetime64(written[name], "us") for name in _DATES}
        return cls(**dict[str, Any](written | dates))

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
    calendar = _calendar(dates)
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
            refit=stop is None,
        )
        for index, (start, stop) in enumerate(periods)
    ]


def extend_folds(
    folds: Sequence[Fold],
    dates: Sequence[np.ndarray],
    split: SplitSettings,
    lag: int,
    since: np.datetime64,
) -> list[Fold]:
    """The folds on a longer calendar, where `since` is the last date that the run first had.

    The last fold's test runs on. Once it is as long as the first's, a refit starts on the newest
    date and never before, since until then the agents in force were the old ones.
    """
    calendar, first, newest = _calendar(dates), folds[0], folds[-1]
    last, first_test = len(calendar) - 1, int(calendar.searchsorted(first.test_start))
    if any(len(each) - each.searchsorted(newest.test_start) > lag + 1 for each in dates):
        newest = replace(newest, test_end=calendar[last])
    start = max(newest.test_start, since)
    if split.months is None:
        assert first.test_end is not None
        length = calendar.searchsorted(first.test_end) - first_test
        due = last - calendar.searchsorted(start) >= length
    else:
        due = _scheduled(calendar, first_test, split.months)[-1] > calendar.searchsorted(start)
    if not due or newest.test_end is None:
        return [*folds[:-1], newest]
    validation = (
        0 if first.valid_start is None else first_test - calendar.searchsorted(first.valid_start)
    )
    refit = Fold(
        len(folds),
        calendar[last - first_test if split.window == "rolling" else 0],
        calendar[last - validation] if split.validation else None,
        calendar[last],
        None,
        refit=True,
    )
    return [*folds[:-1], newest, refit]


def _calendar(dates: Sequence[np.ndarray]) -> np.ndarray:
    return dates[0] if len(dates) == 1 else np.unique(np.concatenate(dates))


def _scheduled(calendar: np.ndarray, first_test: int, months: int) -> np.ndarray:
    """Where test periods of that length start."""
    dates = pd.date_range(*calendar[[first_test, -1]], freq=pd.DateOffset(months=months))
    return np.unique(calendar.searchsorted(dates.as_unit("us").to_numpy()))


def _edges(calendar: np.ndarray, first_test: int, split: SplitSettings) -> list[int]:
    """Where each test period starts, and where the last one ends."""
    last = len(calendar) - 1
    if split.months is None:
        return list(np.linspace(first_test, last, int(split.folds) + 1).round().astype(int))
    starts = _scheduled(calendar, first_test, split.months)[1:]
    # A last period too short to judge is part of the one before.
    return [first_test, *starts[starts < last - _SHORTEST_LAST_TEST], last]
