"""`Result.agent` decides as the backtest did."""

import json

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl import InputError
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.learning.agents import Agents
from rllib_pgsl.market.market import Scaler, make_market
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.settings.experiment import Settings
from rllib_pgsl.store.ensembles import Ensemble, save_ensembles
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.replay import replay
from tests.markets import network_for

MEAN = {"market": {"act": "mean"}, "prior": {"trend:20": 3, "hold": 1}, "method": "exact"}


def backtested(result, features, fold):
    """The backtest's positions, dated by their decision, and the positions before them."""
    earned = result.returns.set_index(["asset", "date"])[["position", "fold"]]
    earned["held"] = earned["position"].groupby("asset").shift(fill_value=0.0)
    decided = earned.reindex(features.index).groupby("asset").shift(-2)  # The lag, and one bar.
    return decided[decided["fold"] == fold]


def test_a_released_folders_agents_give_its_backtest_and_its_prediction(stored):
    for fold in stored.folds["fold"]:
        agent = stored.agent(fold)
        features = agent.features()
        path = backtested(stored, features, fold)
        levels = agent(features.loc[path.index], held=path["held"])
        assert levels.tolist() == path["position"].tolist() and len(levels) > 50
    newest, expected = stored.agent(), stored.predict().iloc[0]["probabilities"]
    by_held = [newest.probabilities(features[-1:], held).iloc[0].to_dict() for held in (0, 1, -1)]
    assert pytest.approx(expected, abs=1e-6) in by_held


def stored_for(stored, settings, trained=True):
    """The folder's agents replaced by one for each of `settings`, and the path that they take."""
    assets, ensembles = (
        load_assets(stored.manifest["data"]["reading"]["source"], DataSettings()),
        [],
    )
    for given in settings:
        each = Settings.read({"hidden": [4], **given}, "test")
        market = make_market(assets, *each.spec)
        scaler, rng = Scaler.fit(market.features), np.random.default_rng(0)
        shapes = network_for(scaler(market), Agents(each, (0, 1))).export() if trained else {}
        weights = {name: rng.normal(size=w.shape).astype(w.dtype) for name, w in shapes.items()}
        since = market.panel.decided[0]
        ensembles.append(Ensemble(0, since, "test", each, market.feature_names, scaler, weights))
    save_ensembles(RunFolder(stored.path), ensembles)
    return next(replay(ensembles, assets)).levels


@pytest.mark.parametrize(
    ("settings", "trained"),
    [
        ({"market": {"mode": "orders"}}, True),
        ({"market": {"fee_bps": 0}, "prior": "trend:20"}, True),
        (MEAN, True),
        (MEAN, False),
    ],
)
def test_it_agrees_with_the_replay_whatever_the_order_of_its_columns(stored, settings, trained):
    expected, agent = stored_for(stored, [settings], trained), stored.agent()
    levels = agent(agent.features().iloc[:, ::-1], held=np.append(0, expected[:-1]))
    assert levels.to_numpy() == pytest.approx(expected, abs=1e-5) and levels.nunique() > 1


def test_the_unchanged_prior_is_sure_of_its_level(stored):
    stored_for(stored, [MEAN], trained=False)
    falling = stored.agent().features().query("prior < 0")  # (-3 + 1) / 4: half flat, half short.
    assert stored.agent().probabilities(falling).iloc[0].to_dict() == {"0": 0.5, "1": 0, "-1": 0.5}


def test_where_each_asset_has_its_own_agent_one_must_be_named(stored):
    stored_for(stored, [{"asset": "planted"}, {"asset": "other"}])
    assert stored.agent(asset="planted").ensemble.settings.asset == "planted"
    with pytest.raises(InputError, match="Name one of other, planted"):
        stored.agent()


ROW = pd.DataFrame({"return_0": [0.01], "return_1": [0.0], "return_2": [0.0], "rsi_5": [50]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.agent(9), "none for 9"),
        (lambda run: run.agent(asset="plantd"), "Did you mean 'planted'"),
        (lambda run: run.agent()(ROW.to_numpy()), "takes a DataFrame"),
        (lambda run: run.agent()(ROW.drop(columns="return_1")), "also needs return_1"),
        (lambda run: run.agent()(ROW.assign(return_3=0)), "no feature 'return_3'"),
        (lambda run: run.agent()(ROW.assign(return_1=np.nan)), "'return_1' is not a number"),
        (lambda run: run.agent()(ROW, held=0.5), "one of 0, 1, -1"),
    ],
)
def test_bad_input_is_named(stored, call, message):
    with pytest.raises(InputError, match=message):
        call(stored)


def test_code_that_the_folder_names_is_not_run_untrusted(stored):
    path = stored.path / "agents" / "index.json"
    index = json.loads(path.read_text())
    for entry in index:
        entry["settings"]["network"], entry["code"] = "theirs:net", {"theirs:net": "0+0"}
    path.write_text(json.dumps(index))
    with pytest.raises(InputError, match="trust_code=True"):
        stored.agent()
