import numpy as np
import pytest

from rllib_pgsl.evaluation.baselines import best_position, linear_forecast, trailing_return
from tests.markets import asset


def test_momentum_looks_back_a_year_or_as_far_as_there_is():
    quarterly = asset([100, 110, 120, 130, 90, 121], bars_per_year=4)
    assert trailing_return(quarterly) == pytest.approx([0, 0.1, 0.2, 0.3, -0.1, 0.1])


def test_the_regression_recovers_a_line_despite_a_constant_feature():
    features = np.column_stack([np.arange(10.0), np.ones(10)])
    assert linear_forecast(
        features, 2 * features[:, 0] - 3, np.array([[20.0, 1]])
    ) == pytest.approx([37])


def test_baselines_take_only_the_positions_on_offer():
    assert best_position(np.array([0.1, -0.1]), (0, 0.5, 1)).tolist() == [1, 0]
