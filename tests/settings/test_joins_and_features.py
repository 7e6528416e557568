import json

import pytest

from rllib_pgsl import InputError
from rllib_pgsl.settings.config_file import load_settings, parse_assignment
from rllib_pgsl.settings.data import DataSettings, unused_joins
from rllib_pgsl.settings.features import FeatureSettings, with_columns


def test_paths_start_from_the_config_or_else_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = tmp_path / "configs" / "a.yaml"
    config.parent.mkdir()
    config.write_text("data: {asset_table: t.csv, join: {a: a.csv, b: yahoo:B, gone: g.csv}}")
    changes = ["data.join.a.lag=2d", "data.join.c.lag=0", "data.join.c=c.csv", "data.join.gone="]
    data = load_settings(config, dict(map(parse_assignment, changes)))[1].data
    assert data.asset_table == str(config.parent / "t.csv")
    assert {name: (each.source, each.lag) for name, each in data.join.items()} == {
        "a": (str(config.parent / "a.csv"), "2d"),
        "b": ("yahoo:B", None),
        "c": (str(tmp_path / "c.csv"), "0d"),
    }


def test_a_new_path_keeps_a_stored_joins_lag():
    stored = DataSettings(join={"a": {"source": "old.csv", "lag": "2d"}}).model_dump(mode="json")
    join = DataSettings.read(stored | {"join.a": "new.csv"}, "data").join["a"]
    assert (join.source, join.lag) == ("new.csv", "2d")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.join.a.lag": "2d"}, "data.join.a: it has no 'source'"),
        ({"data.join.a": "a.csv", "data.join.a.lag": "1m"}, "'1m' is not a length of time"),
        ({"data.join.a": "a.csv", "data.join.a.lagg": "1d"}, "Did you mean 'lag'"),
        ({"data.join.price": "a.csv"}, "Rename join.price"),
        ({"data.join": "a.csv"}, "data.join: expected a group"),
        ({"features.scaled_macd": [8, 24]}, "list of pairs"),
        ({"features.scaled_macd": [[24, 8]]}, "short, long"),
        ({"features.scaled_columns": ["carry"]}, "give each column its horizons"),
        ({"features.returns": 0, "features.ranks": True}, "no features"),
    ],
)
def test_faults_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        load_settings({}, changes)


def test_features_survive_json_and_can_be_hashed():
    features = FeatureSettings(scaled_macd=[[8, 24]], scaled_columns={"z": [2, 3], "a?": 5})
    text = json.dumps(features.model_dump(mode="json"), sort_keys=True)
    assert json.loads(text)["scaled_columns"] == {"a?": [5], "z": [2, 3]}
    assert {FeatureSettings.read(json.loads(text), "test")} == {features}


def test_optional_and_joined_columns_are_not_asked_of_the_price_file():
    features = FeatureSettings(columns=["vix", "rate?"], scaled_columns={"carry?": 20, "size": 5})
    data = DataSettings(join={"vix": "v.csv", "carry": "c.csv", "cpi": "i.csv"})
    assert with_columns(data, features).extra_columns == ("size",)
    assert unused_joins(data, features.data_columns) == ["cpi"]
    settled = FeatureSettings(columns="vix", scaled_columns={"carry": 20, "size": 5})
    assert features.given({"carry"}) == settled
    with pytest.raises(InputError, match="none of rate"):
        FeatureSettings(returns=0, columns="rate?").given(set())
