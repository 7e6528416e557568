import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.evaluation.baselines import best_position, linear_forecast, momentum


def test_momentum_looks_back_a_year_or_as_far_as_there_is(make_ledger):
    assets = [
        Asset("A", pd.DataFrame({"price": prices}, pd.date_range("2000-12-31", periods=6)), 4)
        for prices in ([100, 110, 120, 130, 90, 111], [100, 90, 110, 80, 101, 85])
    ]
    panel = make_ledger(np.zeros((2, 6))).panel
    held = momentum(assets, panel, (0, 1, -1)).reshape(6, 2).T
    assert held.tolist() == [[-1, 1, 1, 1, -1, 1], [-1, -1, 1, -1, 1, -1]]


def test_the_regression_recovers_a_line_despite_a_constant_feature():
    features = np.column_stack([np.arange(10.0), np.ones(10)])
    assert linear_forecast(
        features, 2 * features[:, 0] - 3, np.array([[20.0, 1]])
    ) == pytest.approx([37])


def test_baselines_take_only_the_positions_on_offer():
    assert best_position(np.array([0.1, -0.1]), (0, 0.5, 1)).tolist() == [1, 0]
