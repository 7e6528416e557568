"""A scored folder, its settings and its command."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from rllib_pgsl import InputError, Result, predict, score
from tests.markets import walk

FORMAT_1 = Path(__file__).parents[1] / "store" / "format-1"
OF_TRAINING = re.compile(r"agent|\bfold|train|learn|\bseed|unseen", re.IGNORECASE)
COMMANDS = """
import sys
from rllib_pgsl.cli import app
sized = ["--set", "market.volatility_target=0.1", "--set", "prior=trend:9"]
app(["score", "book.csv", "--data", "prices.csv", *sized], standalone_mode=False)
app(["report", "runs/book"], standalone_mode=False)
app(["compare", "runs/book", "runs/book", "--json"], standalone_mode=False)
assert not {"ray", "torch"} & set(sys.modules)
"""


def test_the_commands_need_no_ray_or_torch_and_speak_of_no_training(prices, positions):
    prices.to_csv("prices.csv")
    positions.to_csv("book.csv")
    done = subprocess.run([sys.executable, "-c", COMMANDS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed, _, compared = done.stdout.partition("{")
    assert json.loads("{" + compared)["interval"] == [0, 0]
    page = Path("runs/book/report.html").read_text()
    body = page[page.index("<main>") : page.index("<h2>Reproduce")]
    for text in (printed, re.sub(r"<[^>]*>", " ", body)):
        assert "cannot know how many strategies were tried" in text
        assert not OF_TRAINING.findall(text)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"lr": 0.1}, "lr: it is a setting of training"),
        ({"market": {"reward": "sharpe"}}, "market.reward: it is a setting of training"),
        ({"split": {"folds": 2}}, "split.folds: it is a setting of training"),
        ({"market": {"act": "mean"}}, "only for a prior"),
        ({"fee_bps": 1}, "Did you mean 'market.fee_bps'"),
        ({"gap": "hold"}, "Did you mean 'gaps'"),
        ({"per_asset": True}, "for a function"),
        ({"data.join.carry": "carry.csv"}, "nothing reads 'carry'"),
        ({"benchmark": "linear"}, "has no 'linear'"),
        ({"data": None}, "give the prices"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(prices, positions, overrides, message):
    with pytest.raises(InputError, match=message):
        score(positions, **{"data": prices} | overrides)


def test_the_period_the_assets_and_the_benchmark_can_be_set(prices, positions):
    prices.to_csv("prices.csv")
    prices["BBB"].to_csv("index.csv")
    data = {"source": "prices.csv", "assets": "AAA", "end": "2020-06-30"}
    result = score(positions, data, benchmark="index.csv", split={"test_start": "2020-02-03"})
    assert set(result.decisions["asset"]) == {"AAA"}
    earned = prices["BBB"].pct_change()["2020-02-05":"2020-06-30"]
    assert result.portfolio["benchmark"].tolist() == pytest.approx(earned.tolist())


def test_flat_overnight_binds_a_scored_strategy():
    hours = pd.date_range("2024-01-01", "2024-01-20", freq="h")
    hours = hours[(hours.hour >= 10) & (hours.hour <= 15) & (hours.day_of_week < 5)]
    prices, long = pd.Series(walk(len(hours)), hours), pd.Series(1.0, hours)
    returns = score(long, prices, market={"flat_overnight": True}).returns
    assert ((returns["position"] == 0) == (returns["date"].dt.hour == 10)).all()
    assert set(score(long, prices).sessions["session"]) == {"intraday", "overnight"}


def test_scores_and_training_runs_keep_to_their_own_folders(prices, positions):
    trained = Result(shutil.copytree(FORMAT_1, "runs/positions"))
    with pytest.raises(InputError, match="holds a training run"):
        score(positions, prices, out=trained.path)
    assert Result(trained.path).summary == trained.summary
    first, same, other = (score(each, prices) for each in (positions, positions, -positions))
    assert [each.path.name[-1] for each in (first, same, other)] == ["2", "2", "3"]
    assert first.trials.empty
    with pytest.raises(InputError, match="positions that were scored"):
        predict(first.path)
    with pytest.raises(InputError, match="before runs kept decisions"):
        score(trained)


def test_a_folders_prior_is_not_run_on_its_say_so(prices, positions):
    folder = score(positions, prices).path
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["settings"]["prior"] = [["rule.py:rule", 1]]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    Path("rule.py").write_text("open('ran', 'w')\nrule = len")
    with pytest.raises(InputError, match="have not run here"):
        score(folder, prices)
    assert not Path("ran").exists()
