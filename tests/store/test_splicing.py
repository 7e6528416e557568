"""New bars join a stored history at its own scale, and a changed past is refused by date."""

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.errors import InputError
from rllib_pgsl.store.splicing import spliced
from tests.markets import walk


def bars(prices, start="2024-01-01", joined=(), **columns):
    dates = pd.bdate_range(start, periods=len(prices), unit="us")
    table = pd.DataFrame({"price": list(prices), **columns}, dates, dtype=float)
    return Asset("A", table, 252, joined=joined)


def test_a_split_brings_the_new_bars_to_the_stored_scale():
    stored = bars([100, 102, 104], high=[101, 104, 106], volume=[10, 30, 20], rate=[3, 4, 5])
    halved = bars(
        [50, 51, 52, 55], high=[50.5, 52, 53, 56], volume=[20, 60, 40, 80], rate=[3, 4, 5, 6]
    )
    joined = spliced(stored, halved).bars
    assert joined[:3].equals(stored.bars)
    assert joined.iloc[3].to_dict() == {"price": 110, "high": 112, "volume": 40, "rate": 6}


@pytest.mark.parametrize("places", [2, 6])
def test_years_of_rounded_dividends_never_move_a_stored_price(places):
    true = np.array(walk(900)) / 10
    stored, random = bars(true[:300].round(places)), np.random.default_rng(0)
    for end in range(310, 900, 10):
        true = true * (1 - random.uniform(0, 0.02))
        before, stored = stored, spliced(stored, bars(true[:end].round(places)))
        assert stored.bars[: end - 10].equals(before.bars[: end - 10])
    changes = np.diff(np.log([stored.bars["price"], true[:890]]))
    assert abs(changes[0] - changes[1]).max() < 2 * 10.0**-places / true.min()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (bars([100, 102, 105, 106, 107]), r"return on 2024-01-03 was 1.9608%, and is now 2.9412%"),
        (bars([50.01, 51.01, 52.51, 53.01, 54.01]), "return on 2024-01-03"),
        (bars([107, 108], "2024-01-05"), "Give data from 2024-01-04 or before"),
        (bars([100, 102, 104, 106], x=[1] * 4), "its columns are price, x"),
    ],
)
def test_another_past_is_refused(given, message):
    exact = 100.02 if given.bars["price"].iloc[0] < 100 else 100
    with pytest.raises(InputError, match=message):
        spliced(bars([exact, 102, 104, 106]), given)


def test_a_bar_that_comes_or_goes_is_refused_unless_it_repeats_a_price():
    whole = bars([100, 102, 102, 106, 107])

    def without(row):
        return Asset("A", whole.bars.drop(whole.bars.index[row]), 252)

    with pytest.raises(InputError, match="the run has a bar on 2024-01-04, and the data has none"):
        spliced(whole, without(3))
    with pytest.raises(InputError, match="the data has a bar on 2024-01-04, and the run has none"):
        spliced(without(3), whole)
    assert spliced(whole, without(2)).bars.equals(whole.bars)


def test_a_revised_column_is_refused_and_the_advice_works():
    stored = bars([100, 102, 104], joined=("carry",), carry=[0.1, 0.2, 0.2])
    with pytest.raises(
        InputError, match=r"'carry' on 2024-01-03 was 0.2.*join.carry.lag.*start=2024-01-03"
    ):
        spliced(stored, bars([100, 102, 104, 105], carry=[0.1, 0.2, 0.3, 0.4]))
    with pytest.raises(InputError, match="'carry' on 2024-01-03"):  # Under a dividend too.
        spliced(stored, bars([99, 100.98, 102.96, 105], carry=[0.1, 0.2, 0.3, 0.4]))
    later = spliced(stored, bars([104, 105], "2024-01-03", carry=[0.3, 0.4]))
    assert later.bars["carry"].tolist() == [0.1, 0.2, 0.2, 0.4]
    recent = spliced(stored, bars([100, 102, 104, 105], carry=[np.nan, np.nan, 0.2, 0.4]))
    assert recent.bars.equals(later.bars)
