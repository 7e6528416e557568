from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.markets import asset, earning, walk


@given(st.integers(0, 1000))
def test_cells_are_the_masked_grid_date_by_date(seed):
    random, assets = np.random.default_rng(seed), []
    for name in "ABC":
        each = asset(walk(40, seed), name)
        assets.append(replace(each, bars=each.bars[random.random(40) > 0.3]))
    panel = earning(assets, lag=0).panel
    dates, time = np.unique(panel.decided, return_inverse=True)
    grid = np.ma.masked_all((len(dates), 3))
    grid[time, panel.asset] = values = random.normal(size=len(panel))
    assert np.array_equal(grid.compressed(), values)
    for index, cells in panel.columns.items():
        assert panel.previous(values)[cells].tolist() == [0, *grid[:, index].compressed()[:-1]]


def test_assets_that_share_no_date_take_no_memory_for_the_cells_they_lack():
    assets = [asset(walk(100), str(i), f"2020-01-01 00:{i:02}", "h") for i in range(50)]
    market = earning(assets)
    market.sharpe(np.ones(len(market)))
    arrays = [market.features, *vars(market.panel).values(), *vars(market.tables).values()]
    assert len(np.unique(market.panel.decided)) == len(market) == 50 * 97
    assert max(each.size for each in arrays if isinstance(each, np.ndarray)) == 9 * len(market)
