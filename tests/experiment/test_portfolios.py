"""Whole runs with sizing, mean positions and priors, on markets whose answer is known."""

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl import run
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.settings.data import DataSettings

pytestmark = pytest.mark.usefixtures("ray_instance")

MEAN = {
    "market": {"act": "mean", "fee_bps": 1},
    "split": {"folds": 2, "validation": 0.4, "retrain": "all"},
    "method": "exact",
    "hidden": [],
    "lr": 0.05,
    "seeds": 2,
    "updates": 20,
}
SIZED = {"volatility_target": 0.15, "portfolio_volatility_target": 0.1, "max_leverage": 20}


def prices(source):
    assets = load_assets(f"synthetic:{source}", DataSettings())
    return pd.DataFrame({asset.name: asset.bars["price"] for asset in assets})


@pytest.fixture(scope="module")
def neutral(ray_instance, tmp_path_factory):
    given = {"market": SIZED | {"neutral": True}, "features": {"ranks": True}, "benchmark": "cash"}
    data = prices("relative?bars=2500&assets=12")
    return data, run(MEAN, data=data, out=tmp_path_factory.mktemp("neutral"), **given)


def test_a_neutral_portfolio_learns_a_relative_signal_with_no_beta_at_its_target(neutral):
    _, result = neutral
    agent, market = result.portfolio["agent"], result.portfolio["hold"]
    assert result.verdict == "beats" and result.summary["benchmark_sharpe"] == 0
    assert result.summary["test_sharpe"] > 3
    assert abs(agent.cov(market) / market.var()) < 0.08
    assert agent.std() * 252**0.5 == pytest.approx(0.1, rel=0.15)
    assert result.returns.groupby("date")["position"].sum().abs().max() < 1e-4


def test_predict_takes_the_backtests_sized_position(neutral):
    data, result = neutral
    held = result.returns.set_index(["date", "asset"])["position"]
    edge = data.index.get_loc(result.summary["periods"][1]["test_start"])
    for day in (edge - 200, edge - 1, edge, len(data) - 3):
        predicted = result.predict(data.iloc[: day + 1])["position"].to_dict()
        assert predicted == pytest.approx(held[data.index[day + 2]].to_dict(), abs=1e-4)


def test_changing_prices_and_joined_data_after_a_date_changes_no_position_up_to_it(tmp_path):
    data, random = prices("relative?bars=1200&assets=4"), np.random.default_rng(0)
    carry = pd.DataFrame(random.normal(size=data.shape), data.index, data.columns)
    settings = MEAN | {
        "features": {"scaled_returns": [5], "scaled_columns": {"carry": [5]}, "ranks": True},
        "prior": ["trend:20", "sign:carry"],
        "prior_confidence": 0.5,
    }

    def positions(name):
        carry.to_csv(file := tmp_path / f"{name}.csv")
        given = {"data.join.carry": str(file), "market": SIZED | {"neutral": True}}
        result = run(settings, data=data, out=tmp_path / name, **given)
        return result.returns.pivot(index="date", columns="asset", values="position")

    before, day = positions("before"), 1100
    data.iloc[day + 1 :] *= np.exp(random.normal(0, 0.02, (len(data) - day - 1, 4)).cumsum(0))
    carry.iloc[day + 1 :] *= -3
    after, earned = positions("after"), data.index[day + 2]
    assert after[:earned].equals(before[:earned])
    assert not after[: data.index[day + 3]].equals(before[: data.index[day + 3]])


def test_with_nothing_to_learn_the_prior_is_kept_and_the_run_says_so(tmp_path):
    result = run(MEAN, data="synthetic:noise?bars=2000&drift=0.1", out=tmp_path, prior="hold")
    assert [period["chosen"] for period in result.summary["periods"]] == [["prior"]] * 3
    assert result.summary["test_sharpe"] == result.summary["hold_sharpe"]
    assert result.predict()["position"].tolist() == [1]


def test_an_edge_displaces_the_prior_and_the_steps_credit_learning(tmp_path):
    given = {"prior": "hold", "benchmark": "prior", "market": {"volatility_target": 0.2}}
    result = run(MEAN, data="synthetic:planted?bars=4000", out=tmp_path, updates=60, **given)
    assert all(period["retrained"] for period in result.summary["periods"])
    steps = result.steps
    assert steps["sharpe"].iloc[[0, -2, -1]].tolist() == pytest.approx(
        [result.summary[key] for key in ("hold_sharpe", "benchmark_sharpe", "test_sharpe")]
    )
    assert result.verdict == steps["verdict"].iloc[-1] == "beats"


def test_the_refit_learns_from_the_newest_data(tmp_path):
    def scaler(retrain):
        result = run(MEAN, data=data, out=tmp_path / retrain, split={"retrain": retrain}, updates=5)
        return pd.read_json(result.path / "agents/index.json")["scaler"].iloc[-1]["deviation"][0]

    # Only the last tenth is wild, and all of it lies in the refit's validation period.
    moves = np.random.default_rng(0).normal(0, 0.001, 1000) * np.where(np.arange(1000) < 900, 1, 20)
    data = pd.Series(np.exp(moves.cumsum()), pd.bdate_range("2001-01-01", periods=1000), name="A")
    assert scaler("refit") > 4 * scaler("none")
