import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.market.ledger import Ledger


def _ledger(returns, fee=0.0):
    """Daily bars: `returns` is [dates], or [assets, dates]."""
    returns = np.atleast_2d(np.asarray(returns, dtype=float))
    assets, dates = returns.shape
    days = (np.datetime64("2001-01-01") + np.arange(dates)).astype("datetime64[us]")
    bounds = np.arange(assets + 1) * dates
    return Ledger(returns.ravel(), np.tile(days, assets), bounds, np.full(assets, 252.0), fee, 0.0)


def _evidence(returns, agent, fee=0.0, settings=1):
    """Two folds. The first setting is the agent, and the others trade at random."""
    ledger, rng = _ledger(returns, fee), np.random.default_rng(1)
    assets, dates = len(ledger.bars_per_year), len(ledger.calendar)
    agent = np.asarray(agent, dtype=float).ravel()
    names = [f"s{index}" for index in range(settings)]
    tried = np.vstack([agent, rng.integers(-1, 2, (settings - 1, len(agent)))])
    tested = pd.DataFrame(ledger.portfolio(ledger.settle(tried)[1]).T, ledger.calendar, names)
    valid = [tested.iloc[: dates // 2], tested.iloc[dates // 4 :]] if settings > 1 else []
    return Evidence(
        ledger=ledger,
        assets=[f"A{index}" for index in range(assets)],
        starts=np.full(assets, ledger.dates[0] - np.timedelta64(1, "D")),
        fold=np.tile(np.arange(dates) * 2 // dates, assets),
        decisions={"agent": agent, "hold": np.ones_like(agent), "momentum": -np.ones_like(agent)},
        valid_returns=valid,
        test_returns=tested,
        methods={name: ("a2c", "ppo")[index % 2] for index, name in enumerate(names)},
        trials=settings,
    )


@pytest.fixture(scope="session")
def make_ledger():
    return _ledger


@pytest.fixture(scope="session")
def make_evidence():
    return _evidence
