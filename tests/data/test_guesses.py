"""Every column is used or listed as unused, and the numbers must bear out each guess."""

import numpy as np
import pytest

from rllib_pgsl.data.describe import describe
from tests.data.made_up import table, walk

TRADES = walk(4000, step=0.002).reshape(200, 20).round(2)
OPEN, HIGH, LOW, CLOSE = TRADES[:, 0], TRADES.max(1), TRADES.min(1), TRADES[:, -1]
ADJUSTED = (CLOSE * np.where(np.arange(200) < 150, 0.98, 1)).round(2)
NOISE = np.random.default_rng(1).normal(size=200)

DOUBTFUL = {
    "a bar in Finnish": {"Avaus": OPEN, "Ylin": HIGH, "Alin": LOW, "Päätös": CLOSE},
    "a high and a close": {"Ylin": HIGH, "Päätös": CLOSE},
    "fields named price": {"first_price": OPEN, "trade_price": CLOSE},
    "a previous close": {"Prev Close": np.r_[100, CLOSE[:-1]], "LTP": CLOSE},
    "a close that is late": {"Close": np.r_[100, CLOSE[:-1]], "LTP": CLOSE},
    "a bid and an ask": {"Geld": CLOSE - 0.02, "Brief": CLOSE},
    "an unknown adjusted close": {"Schluss": CLOSE, "Bereinigt": ADJUSTED},
    "two unknown closes": {"Päätös": CLOSE, "Oikaistu": ADJUSTED},
    "a restless volume": {"Vaihto": 500 * np.exp(NOISE / 2), "Päätös": CLOSE},
    "a steady volume": {"Vaihto": (1e6 + 7e4 * NOISE).round(), "Päätös": CLOSE},
    "a change": {"Muutos": NOISE, "Päätös": CLOSE},
    "a ticker that names a price": {"AAPL": walk(200, 5), "LAST": CLOSE},
}


@pytest.mark.parametrize("case", DOUBTFUL)
@pytest.mark.parametrize("order", [1, -1])
def test_a_guess_that_the_numbers_belie_stops_and_offers_the_choices(load, refusal, case, order):
    columns = DOUBTFUL[case]
    text = table(**columns)[::order].to_csv()
    message = refusal(text)
    assert "data.price_column" in message and all(f"({name})" in message for name in columns)
    *others, right = columns
    [asset] = load(text, price_column=right)
    assert asset.bars["price"].tolist() == columns[right].tolist()
    assert asset.unused_columns == tuple(others)


def test_columns_that_the_user_calls_assets_are_not_doubted(load):
    columns = DOUBTFUL["a bar in Finnish"]
    assert len(load(table(**columns), assets=list(columns))) == 4


@pytest.mark.parametrize(
    "names",
    [["Apple", "Microsoft", "T. Rowe Price"], ["AAPL", "ID", "NO"], ["High Yield", "Low Vol"]],
)
def test_no_asset_is_lost_for_its_name(load, names):
    frame = table(**{name: walk(50, seed) for seed, name in enumerate(names)})
    assert [asset.name for asset in load(frame.to_csv())] == names


@pytest.mark.parametrize(("premium", "noise"), [(1, 1e-3), (1.004, 3e-4), (1.01, 3e-3)])
def test_funds_on_one_index_are_separate_assets(load, premium, noise):
    assert len(load(table(A=CLOSE, B=(CLOSE * (premium + noise * NOISE)).round(2)))) == 2


def test_columns_that_are_not_read_are_listed(load):
    frame = table(Open=OPEN, Close=CLOSE, VIX=walk(200, 5), Cap=CLOSE * 1e8, Signal=NOISE)
    described = describe(load(frame.reset_index().to_csv(), extra_columns="Signal"))
    assert described["assets"]["prices"]["unused_columns"] == ["column 1", "Open", "VIX", "Cap"]
    joined = table(**{"A.Open": OPEN, "A.Close": CLOSE, "B.Close": walk(200, 5)})
    assert [asset.unused_columns for asset in load(joined)] == [("A.Open",), ()]
