from types import SimpleNamespace

import numpy as np
import pytest

from rllib_pgsl import score
from rllib_pgsl.evaluation.sessions import sessions_table
from rllib_pgsl.evaluation.tables import Account
from tests.market.test_sessions import hourly
from tests.markets import asset, earning, walk


def table_of(prices, **terms):
    ledger = earning([prices], lag=0, fee_bps=0, **terms).ledger
    positions = {"hold": np.ones(len(ledger.panel)), "agent": np.zeros(len(ledger.panel))}
    accounts = {name: Account(ledger, each) for name, each in positions.items()}
    return sessions_table(SimpleNamespace(ledger=ledger), accounts)


def test_return_and_variance_are_split_between_day_and_night():
    # The bars earned are 1%, 4% overnight, -1% and 0: a mean of 1%, so squares of 0, 9, 4 and 1.
    # The night's covariance with the whole is 4 x 3, of 14.
    table = table_of(hourly(100 * np.cumprod([1, 1, 1.01, 1.04, 0.99, 1]))).set_index("strategy")
    hold = table.loc["hold"].set_index("session")
    assert hold.loc["overnight"].tolist() == pytest.approx([1, 0.04, 1, 12 / 14])
    assert hold.loc["intraday"].tolist() == pytest.approx([3, 0, 0, 2 / 14])
    assert table.loc["agent", "variance_share"].isna().all()


def test_it_is_empty_where_no_night_is_held():
    assert table_of(asset(walk(30))).empty
    assert table_of(asset(walk(100), freq="h")).empty
    assert table_of(hourly(walk(30)), flat_overnight=True).empty


def test_a_score_reports_the_night_or_holds_nothing_through_it(tmp_path):
    # Ten days of seven bars, and a price that moves only overnight.
    prices = hourly(walk(10).repeat(7), range(10, 17)).bars["price"]
    long, free = prices * 0 + 1, {"fee_bps": 0}
    held = score(long, prices, market=free, out=tmp_path / "held")
    assert "9 overnight bars made 100.0% of the strategy" in held.report().read_text()
    flat = score(long, prices, market=free | {"flat_overnight": True}, out=tmp_path / "flat")
    assert "Nothing was held overnight" in flat.report().read_text()
    assert not flat.portfolio.drop(columns="date").to_numpy().any()
