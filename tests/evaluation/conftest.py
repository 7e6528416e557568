import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.evaluation.benchmark import make_benchmark
from rllib_pgsl.evaluation.evidence import Evidence
from tests.evaluation.ledgers import DAY, daily_ledger


def _evidence(returns, agent, fee=0.0, settings=1, dates=None, benchmark="hold", **baselines):
    """Two folds. The first setting is the agent, and the others trade at random."""
    ledger, rng = daily_ledger(returns, fee, dates), np.random.default_rng(1)
    panel, calendar = ledger.panel, ledger.panel.calendar
    agent = np.atleast_2d(agent).T[~np.isnan(np.atleast_2d(returns).T)].astype(float)
    names = [f"s{index}" for index in range(settings)]
    tried = np.vstack([agent, rng.integers(-1, 2, (settings - 1, len(agent)))])
    tested = pd.DataFrame(ledger.returns(tried).T, calendar, names)
    valid = [tested.iloc[: len(calendar) // 2], tested.iloc[len(calendar) // 4 :]]
    positions = {"agent": agent, "hold": np.ones_like(agent), "momentum": -np.ones_like(agent)}
    positions |= baselines
    return Evidence(
        ledger=ledger,
        starts=np.array([panel.earned[cells[0]] - DAY for cells in panel.columns.values()]),
        fold=calendar.searchsorted(panel.earned) * 2 // len(calendar),
        positions=positions,
        benchmark=make_benchmark(benchmark, ledger, positions),
        valid_returns=valid if settings > 1 else [],
        test_returns=tested,
        methods={name: ("a2c", "ppo")[index % 2] for index, name in enumerate(names)},
        trials=settings,
    )


@pytest.fixture(scope="session")
def make_ledger():
    return daily_ledger


@pytest.fixture(scope="session")
def make_evidence():
    return _evidence
