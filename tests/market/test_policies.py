import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from rllib_pgsl import ENV_NAME, InputError
from rllib_pgsl.market.factory import env_config
from rllib_pgsl.market.policies import positions_of
from tests.markets import walk

DATES = pd.bdate_range("2020", periods=200, unit="us")
CALM = pd.Series(walk(200), DATES, name="A")
WILD = pd.Series(walk(200, seed=1, deviation=0.03), DATES, name="A")
GIVEN = {"data": CALM, "validation": 0.25, "features": {"returns": 1}}


def reluctant(observation):
    """Follows a large return, and else keeps what it has."""
    last, held = observation
    return [0, 1, -1].index(np.sign(last) if abs(last) > 1 else held)


def episode(**config):
    env = gym.make(ENV_NAME, **config)
    observations, positions, over = [env.reset(seed=0)[0]], [], False
    while not over:
        observation, _, _, over, info = env.step(reluctant(observations[-1]))
        observations.append(observation)
        positions.append(info["position"])
    return np.array(observations)[:-1, 0], positions


def test_held_out_and_fresh_prices_are_scaled_by_the_training_period():
    # There are 199 cells. The boundary is the 149th, and the lag purges the one before it.
    calm, wild = (each.pct_change().to_numpy()[1:] for each in (CALM, WILD))
    mean, deviation = calm[:147].mean(), calm[:147].std()
    for play, returns in (("validation", calm[148:-2]), (WILD, wild[:-2])):
        seen = episode(**GIVEN, play=play)[0]
        assert seen == pytest.approx((returns - mean) / deviation, abs=1e-4)


def test_a_fitted_config_keeps_its_scaler_when_the_data_is_replaced_or_gone():
    fitted = json.loads(json.dumps(env_config(**GIVEN)["fitted"]))
    expected = episode(**GIVEN, play=WILD)[0]
    replaced = episode(**GIVEN | {"data": WILD, "fitted": fitted})[0]
    assert replaced.tolist() == expected[:147].tolist()
    gone = episode(**GIVEN | {"data": "gone.csv", "fitted": fitted, "play": WILD})[0]
    assert gone.tolist() == expected.tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("play", "first", "last"), [("validation", 149, 197), (WILD, 1, 199)])
def test_positions_are_the_environments_and_are_dated_by_their_decision(play, first, last):
    positions, stepped = positions_of(reluctant, GIVEN, play), episode(**GIVEN, play=play)[1]
    assert positions.index.equals(DATES[first : last + 1])
    assert positions["A"].tolist()[: len(stepped)] == stepped and len(set(stepped)) > 1


def test_each_asset_has_a_column_and_starts_flat():
    both = pd.DataFrame({"early": WILD, "late": WILD[50:]})
    positions = positions_of(reluctant, GIVEN, both)
    alone = positions_of(reluctant, GIVEN, WILD[50:])
    assert positions["late"].dropna().tolist() == alone["A"].tolist()
    assert positions["late"].isna().sum() == 50


def test_prices_that_take_in_the_training_period_get_a_warning():
    with pytest.warns(UserWarning, match=f"trained on these prices until {DATES[149]:%Y-%m-%d}"):
        positions_of(reluctant, GIVEN, 2 * CALM)


@pytest.mark.parametrize(
    ("policy", "changes", "play", "message"),
    [
        (lambda _: -1, {}, WILD, "gave -1. It must give one action, from 0 to 2"),
        (lambda _: (1, None), {}, WILD, "must give one action"),
        (reluctant, {"validation": 0}, "validation", "nothing is held out"),
        (reluctant, {"features": {"returns": 2}}, WILD, "the scaler was fitted on return_0"),
        (reluctant, {}, WILD[::5], "52 bars a year, and the training data had 252"),
    ],
)
def test_what_cannot_be_played_is_refused(policy, changes, play, message):
    with pytest.raises(InputError, match=message):
        positions_of(policy, env_config(**GIVEN) | changes, play)
