"""`predict` checks its data as `run` does, and never passes off an old position as the next."""

import io
import json
import warnings
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from rllib_pgsl import InputError, run
from rllib_pgsl.cli import app
from rllib_pgsl.errors import StaleDataWarning
from tests.markets import walk

PRICES = pd.read_csv(Path(__file__).with_name("format-1-prices.csv"), index_col=0).iloc[:, 0]
TINY = {"seeds": 1, "updates": 1, "hidden": [2], "split": {"folds": 1}}


def until(days_ago, prices):
    end = pd.Timestamp.now().normalize() - pd.Timedelta(days=days_ago)
    return pd.Series(list(prices), pd.bdate_range(end=end, periods=len(prices)), name="Close")


def test_old_data_is_named_first(stored):
    with pytest.warns(StaleDataWarning, match="older than the run's.*the run's on 1991-07-12"):
        assert stored.predict(PRICES[:300]).iloc[0, 0] == "stale"
    with pytest.warns(StaleDataWarning, match="The data is stale"):
        assert stored.predict(until(10, PRICES)).iloc[0, 0] == "stale"
    with warnings.catch_warnings(action="error", category=StaleDataWarning):
        assert stored.predict(until(1, PRICES)).iloc[0, 0] == "current"


def test_an_ended_or_missing_asset_has_no_position(tmp_path, ray_instance):
    early = {"A": 600, "B": 500, "C": 200, "D": 600}  # C ends before the first test.
    prices = pd.DataFrame(
        {name: until(0, walk(600, seed=i))[:bars] for i, (name, bars) in enumerate(early.items())}
    )
    result = run(TINY, data=prices, out=tmp_path / "run")
    with pytest.warns(StaleDataWarning, match=r"Ended.*B \(.*C \(.*D \(not in the data\)"):
        table = result.predict(prices.drop(columns="D"))
    assert table["status"].tolist() == ["current", "ended", "ended", "ended"]
    assert table["position"].isna().tolist() == [False, True, True, True]
    assert result.predict(prices, assets=["A"]).index.tolist() == ["A"]


def test_the_command_gives_weights_as_a_table_json_and_csv(stored, tmp_path):
    PRICES.to_csv(path := tmp_path / "=A1.csv")

    def shown(*options):
        return CliRunner().invoke(app, ["predict", str(stored.path), "--data", str(path), *options])

    table, row = shown("--csv"), json.loads(shown("--json").stdout)["assets"]["=A1"]
    before = stored.predict(PRICES[:-1]).iloc[0]["weight"]
    assert (row["weight"], row["previous_weight"], row["trade"]) == (-1, before, -1 - before)
    (written,) = pd.read_csv(io.StringIO(table.stdout)).to_dict("records")
    del row["probabilities"]
    assert written == row | {"asset": "'=A1"}
    assert table.stderr.startswith("The data is stale")
    assert "-100.00%" in (text := shown().stdout) and "A position of +1 is all of it" in text


def test_a_join_that_has_stopped_is_passed_on(stored, tmp_path):
    PRICES[:300].rename("rate").to_csv(tmp_path / "rate.csv")
    with pytest.warns(UserWarning, match="data.join.rate: its last value is too old"):
        stored.predict(PRICES, join={"rate": tmp_path / "rate.csv"})


def test_adjusted_vouches_only_for_the_runs_own_source(tmp_path, ray_instance):
    prices = until(0, walk(600))
    prices.iloc[-2:] = prices.iloc[-3] / 1.5
    for name in ("own.csv", "new.csv"):
        prices.to_csv(tmp_path / name, index_label="Date")
    data = {"source": tmp_path / "own.csv", "adjusted": True}
    result = run(TINY, data=data, out=tmp_path / "run")
    with pytest.raises(InputError, match="split"):
        result.predict(tmp_path / "new.csv")
    vouched = result.predict(tmp_path / "new.csv", adjusted=True)
    assert vouched["position"].tolist() == result.predict()["position"].tolist()


def test_a_feature_that_looks_ahead_only_on_newer_data_is_refused(tmp_path, ray_instance):
    def peeking(bars):
        return bars["price"].pct_change().shift(-1 if len(bars) > 600 else 0)

    prices = until(0, walk(700))
    result = run(TINY, data=prices[:600], features={"function": peeking}, out=tmp_path / "run")
    with pytest.raises(InputError, match="looks ahead"):
        result.predict(prices)
