from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl.data.load import load_assets
from rllib_pgsl.experiment.design.study import Dataset, Study
from rllib_pgsl.experiment.results.influence import influence_table, shape
from rllib_pgsl.experiment.results.scores import Score
from rllib_pgsl.report.influence import influence
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.settings.experiment import Settings
from tests.markets import train

OPTIONS = {"updates": 30, "lr": 0.03, "hidden": [8], "method": "exact", "gamma": 0.5}
PRICES = load_assets("synthetic:planted?bars=3000", DataSettings())[0].bars["price"]
SPLIT = {"folds": 1, "test_start": str(PRICES.index[2500].date())}


def table_of(prices, seeds=(0, 1), **split):
    """Of one setting, trained here without Ray for the tested fold and for the refit."""
    study = Study("test", Settings.read(OPTIONS | {"split": SPLIT | split}, "test"), prices)
    choices = {}
    for fold, point in study.pairs:
        dataset = Dataset.of(point, fold)
        weights = train(study.periods(dataset).train, seeds, **OPTIONS).export() if seeds else {}
        outcomes = [{f"weights/{name}": each[i] for name, each in weights.items()} for i in seeds]
        choices[fold.index, None] = SimpleNamespace(best=[Score(study, point, dataset, outcomes)])
    return influence_table(study, SimpleNamespace(choices=choices))


def test_the_planted_feature_comes_first_whatever_the_test_period_holds():
    """r[t + 2] = 0.25 r[t] + noise, so with lag 1 only the newest return tells, and upward."""
    table = table_of(PRICES)
    top, runner_up = table.drop_duplicates("feature").iloc[:2].to_dict("records")
    assert (top["feature"], top["shape"]) == ("return_0", "rising")
    assert top["direction"] > 1.5 and top["influence"] > 2 * runner_up["influence"]
    assert top["value"] == pytest.approx(-1.645 * 0.0103, rel=0.2)  # Unscaled: the 5th percentile.
    lead = influence(SimpleNamespace(table=lambda name: table)).lead
    assert "return_0 moves the agent most" in lead and "the longer the agent goes" in lead
    other = PRICES * np.exp(np.arange(3000).clip(2500) % 2 / 20)
    pd.testing.assert_frame_equal(table, table_of(other))


def test_there_is_none_without_validation_or_without_learning():
    assert table_of(PRICES, validation=0).empty and table_of(PRICES, seeds=()).empty


@pytest.mark.parametrize(
    ("levels", "word"),
    [
        ([-1, -1, 0, 1, 0.9], "rising"),
        ([1, 0, 0, 0, 0], "falling"),
        ([0, 1, 1, 1, 0], "peak"),
        ([1, 0, -1, 0, 0.5], "trough"),
        ([0, 1, 0, 1, 0], "mixed"),
        ([0, 0, 0, 0, 0.01], "mixed"),
    ],
)
def test_a_curve_is_named_by_its_shape(levels, word):
    assert shape(np.array(levels), influence=0.3) == word
