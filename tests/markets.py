"""Small markets, and the bare training step, for tests that need no Ray."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from rllib_pgsl.data.asset import Asset
from rllib_pgsl.learning.network import Network
from rllib_pgsl.learning.objective import Objective
from rllib_pgsl.learning.optimizer import Descent, prepare_step
from rllib_pgsl.learning.rollout import Rollouts
from rllib_pgsl.market.rows import Scaler, make_rows
from rllib_pgsl.settings.market import FeatureSettings, MarketSettings
from rllib_pgsl.settings.training import Training


def asset(prices, name="A", start="2020-01-01", freq="B", bars_per_year=252):
    dates = pd.date_range(start, periods=len(prices), freq=freq, unit="us")
    return Asset(name, pd.DataFrame({"price": np.asarray(prices, float)}, dates), bars_per_year)


def walk(bars, seed=0, deviation=0.01):
    returns = np.random.default_rng(seed).normal(0, deviation, bars).clip(-0.9, None)
    return 100 * np.cumprod(1 + returns)


def earning_rows(assets, window=1, **market):
    rows = make_rows(assets, FeatureSettings(returns=window), MarketSettings(**market))
    return rows.where(~np.isnat(rows.earned))


def market_of(*prices, window=2, **market):
    assets = [asset(each, name=str(index)) for index, each in enumerate(prices)]
    rows = earning_rows(assets, window, **market)
    return rows.market(Scaler.fit(rows.features))


def network_for(market, options, seeds=(0,)):
    return Network.of(options, market.observation_size, len(market.rules.targets), seeds)


def train(market, seeds=(0,), **given):
    options = Training(**given)
    network = network_for(market, options, seeds)
    rollouts, objective = Rollouts(market, options, seeds), Objective(options)
    network.to(options.device)
    optimizer = Descent(network.parameters(), options)
    for update in range(options.updates):
        batch = rollouts.sample(network, update)
        for _ in range(objective.epochs):
            outputs, batch.outputs = batch.outputs or network(batch.observations), None
            optimizer.zero_grad()
            objective(batch, outputs).sum().backward()
            prepare_step(optimizer, options, update, len(seeds))
            optimizer.step()
    return network


REWARDS = ("sharpe", "differential_sharpe", "scaled_return", "log_return")
market_settings = st.fixed_dictionaries(
    {
        "lag": st.integers(0, 2),
        "fee_bps": st.sampled_from([0, 30]),
        "borrow_bps": st.sampled_from([0, 500]),
        "risk_free": st.sampled_from([0, 0.05]),
        "positions": st.sampled_from(
            [(0, 1, -1), (0, 1), (1, -1), (0, 0.5, 1, -0.5), (0, 20, -20)]  # The last is ruinous.
        ),
        "mode": st.sampled_from(["positions", "orders"]),
        "reward": st.sampled_from(REWARDS),
        "episode_length": st.sampled_from([9, 100]),
    }
)
price_lists = st.builds(
    lambda lengths, seed: [walk(bars, seed + bars, 0.04) for bars in lengths],
    st.lists(st.integers(8, 30), min_size=1, max_size=3),
    st.integers(0, 1000),
)
