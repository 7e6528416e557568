import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from rllib_pgsl import ENV_NAME, InputError
from rllib_pgsl.market.env import TradingEnv, TradingVectorEnv
from rllib_pgsl.market.payoffs import PayoffTables
from tests.markets import REWARDS, market_of, market_settings, price_lists, walk


def play(env, actions):
    env.reset(seed=0)
    return [env.step(action) for action in actions]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reward", REWARDS)
def test_it_passes_gymnasiums_checker(reward):
    env = gym.make(ENV_NAME, market={"reward": reward})
    check_env(env.unwrapped, skip_render_check=True)
    assert env.observation_space.shape == (11,)  # Ten returns and, with fees, the position.
    assert env.action_space.n == 3


def test_the_sharpe_reward_is_the_ledgers_sharpe_paid_at_the_last_step():
    market = market_of(walk(50), fee_bps=20)
    actions = np.random.default_rng(0).integers(3, size=len(market.features))
    _, rewards, _, over, _ = zip(*play(TradingEnv(market.tables), actions), strict=True)
    assert not any(rewards[:-1]) and not any(over[:-1]) and over[-1]
    expected = market.sharpe(np.array([0, 1, -1])[actions])
    assert rewards[-1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("reward", REWARDS)
def test_doing_nothing_earns_nothing(reward):
    market = market_of(walk(50), reward=reward)
    assert not any(step[1] for step in play(TradingEnv(market.tables), [0] * len(market.features)))


def test_ruin_ends_the_episode_with_a_finite_reward():
    env = TradingEnv(market_of([100, 101, 100, 100, 300, 100, 90], reward="log_return").tables)
    _, reward, terminated, truncated, info = play(env, [2])[0]
    assert terminated and not truncated and info["net_return"] == -1 and -20 < reward < -10
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize(("window", "asset", "bar"), [(0, 0, 10), (1, 0, 19), (2, 1, 9)])
def test_a_windows_end_is_a_truncation_and_shows_the_assets_next_bar(window, asset, bar):
    # One asset has 20 cells, in two windows, and the other 10.
    market = market_of(walk(24), walk(14, seed=1), episode_length=10)
    env = TradingEnv(market.tables)
    env.reset(options={"window": window})
    steps = [env.step(1) for _ in range(10)]
    assert [step[2:4] for step in steps] == [(False, False)] * 9 + [(False, True)]
    assert steps[-1][0].tolist() == [*market.features[market.panel.columns[asset][bar]], 1]


def test_in_orders_mode_doing_nothing_keeps_the_position():
    steps = play(TradingEnv(market_of(walk(20), mode="orders").tables), [0, 1, 0, 2, 0, 3, 0])
    assert [step[4]["position"] for step in steps] == [0, 1, 1, -1, -1, 0, 0]
    assert [step[0][-1] for step in steps] == [0, 1, 1, -1, -1, 0, 0]


def test_windows_cover_every_row_and_never_span_two_assets():
    market = market_of(walk(104), walk(14), walk(64), episode_length=30)
    windows = market.tables.windows[:, :-1]
    assert set(windows.ravel()) == set(range(170)) and market.tables.lengths.max() <= 30
    assert not np.ptp(market.panel.asset[windows], axis=1).any()


@given(price_lists, market_settings, st.booleans())
def test_the_vector_env_equals_single_ones(prices, settings, step_rewards):
    market = market_of(*prices, **settings)
    vector = TradingVectorEnv(market.tables, 3, step_rewards)
    singles = [TradingEnv(market.tables, step_rewards) for _ in range(3)]
    observations, _ = vector.reset(seed=0)
    vector.action_space.seed(0)
    waiting, rewards, ends, actions = [True] * 3, np.zeros(3), np.zeros((2, 3), bool), None
    for _ in range(40):
        for i, env in enumerate(singles):
            if waiting[i]:
                expected = (
                    env.reset(options={"window": vector.accounts.window[i]})[0],
                    0,
                    False,
                    False,
                )
            else:
                expected = env.step(actions[i])[:4]
            assert observations[i] == pytest.approx(expected[0])
            assert rewards[i] == pytest.approx(expected[1], 1e-5, 1e-6)
            assert (ends[0][i], ends[1][i]) == expected[2:]
        waiting, actions = ends[0] | ends[1], vector.action_space.sample()
        observations, rewards, *ends, _ = vector.step(actions)


def test_make_vec_gives_the_fast_vector_env_on_a_pandas_series():
    prices = pd.Series(walk(100), pd.bdate_range("2020", periods=100))
    envs = gym.make_vec(ENV_NAME, 4, data=prices, market={"fee_bps": 0})
    assert isinstance(envs, TradingVectorEnv) and envs.reset(seed=0)[0].shape == (4, 10)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(InputError, match="Did you mean 'fee_bps'"):
        gym.make(ENV_NAME, market={"fees_bps": 1})


def test_a_market_survives_its_trip_to_the_side_environment(tmp_path):
    market = market_of(walk(30), walk(20), mode="orders", borrow_bps=100)
    market.tables.save(tmp_path / "tables.npz")
    loaded = PayoffTables.load(tmp_path / "tables.npz")
    assert loaded.actions == market.actions and np.array_equal(loaded.net, market.tables.net)
