import numpy as np
import pytest

from rllib_pgsl.rllib.built_in.trainer import Staggered, layout
from tests.markets import market_of, walk


@pytest.mark.parametrize(("batch", "expected"), [(1653, (57, 29)), (1000, (40, 25)), (10, (1, 10))])
def test_a_batch_is_shared_among_many_environments(batch, expected):
    assert layout(batch) == expected


def test_staggered_environments_see_each_day_once_in_a_batch_and_once_in_an_episode():
    accounts = Staggered(market_of(walk(16)).tables, np.arange(4) / 4)
    accounts.restart(np.ones(4, bool), np.zeros(4, int))
    rows, over = [], []
    for _ in range(12):
        accounts.observe()
        rows.append(accounts.cell)
        over.append(accounts.step(np.ones(4, int))[2])
    assert sorted(np.ravel(rows[:3])) == list(range(12))
    assert np.sort(rows, 0).T.tolist() == [list(range(12))] * 4
    assert not np.any(over[:-1]) and over[-1].all()
    accounts.observe()
    assert accounts.cell.tolist() == [11, 3, 6, 9]  # The day after each one's last, if any.
