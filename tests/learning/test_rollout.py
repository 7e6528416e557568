import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rllib_pgsl.learning.greedy import decide
from rllib_pgsl.learning.returns import episode_rewards
from rllib_pgsl.learning.rollout import Rollouts
from rllib_pgsl.market.env import TradingEnv
from rllib_pgsl.settings.training import OURS, Training
from tests.markets import market_of, market_settings, network_for, price_lists, train, walk


def step_through(env, window, actions):
    observation, _ = env.reset(options={"window": window})
    observations, rewards = [], []
    for action in actions:
        observations.append(observation)
        observation, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        if terminated or truncated:
            return np.array(observations), np.array(rewards)
    raise AssertionError("the environment went on after the batch's episode had ended")


@settings(max_examples=150)
@given(price_lists, market_settings)
def test_batched_rollouts_equal_stepping_the_environment(prices, given_market):
    market, options = market_of(*prices, **given_market), Training(hidden=(8,), epsilon=0.2)
    network, rollouts = network_for(market, options, (0, 1)), Rollouts(market, options, (0, 1))
    by_step = [TradingEnv(market, step_rewards=True) for _ in range(2)]
    for update in range(3):  # The Sharpe share remembers the previous batch.
        batch, windows = rollouts.sample(network, update), rollouts.windows(update)
        for agent, env in enumerate(by_step):
            window, actions = int(windows.index.expand(2, 1)[agent]), batch.actions[agent]
            observations, rewards = step_through(env, window, actions)
            steps = len(rewards)
            seen = batch.observations.expand(2, -1, -1)[agent].T
            assert np.array_equal(seen[:steps], observations)
            assert batch.rewards[agent, :steps].numpy() == pytest.approx(rewards, 1e-3, 1e-3)
            assert not batch.rewards[agent, steps:].any()
            assert steps == (
                len(actions) if batch.presence is None else batch.presence[agent].sum()
            )
            whole = step_through(TradingEnv(market), window, actions)[1].sum()
            assert episode_rewards(batch)[agent, 0] == pytest.approx(whole, 1e-3, 1e-3)


@given(price_lists, market_settings)
def test_each_episode_of_a_batch_starts_flat_and_is_what_it_would_be_alone(prices, given_market):
    market, options = market_of(*prices, **given_market), Training(episodes_per_update=3)
    network, rollouts = network_for(market, options), Rollouts(market, options, (0,))
    together = rollouts.play(network, 5, rollouts.windows(5))
    parts = [slice(episode, episode + 1) for episode in range(3)]
    alone = [rollouts.play(network, 5, rollouts.windows(5, episodes=e), episodes=e) for e in parts]
    assert torch.equal(together.actions, torch.cat([each.actions for each in alone], -1))
    assert torch.equal(together.states, torch.cat([each.states for each in alone], -1))


@given(price_lists, market_settings, st.sampled_from([3, 4096]))
def test_argmax_decisions_equal_a_loop_over_days(prices, given_market, block):
    market, seeds = market_of(*prices, **given_market), (0, 1, 2)
    network, rules = network_for(market, Training(hidden=(8,)), seeds), market.rules
    network.actor.flat.data *= 3  # So that the position held sways the choice.
    expected = []
    for rows, _ in market.ledger.assets():
        state = 0
        for features in market.features[rows]:
            seen = [*features, *[rules.sizes[state]] * rules.observes_position]
            logits = network.logits(torch.tensor(seen, dtype=torch.float32)[None, :, None])
            action = int(logits.softmax(1).mean(0).argmax())
            expected.append(rules.targets[action, state])
            state = rules.successors[action, state]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rllib_pgsl.learning.greedy._BLOCK", block)
        assert decide(network, market, "both")[-1].tolist() == expected


@pytest.mark.parametrize("method", OURS)
@pytest.mark.parametrize("given_market", [{"fee_bps": 0}, {"fee_bps": 5, "episode_length": 601}])
def test_a_seed_learns_the_same_bits_alone_or_in_a_batch(method, given_market):
    market = market_of(walk(1207), window=10, **given_market)
    options = {"method": method, "updates": 4, "epsilon": 0.1, "grad_clip": 0.05}
    batch, alone = train(market, range(5), **options), train(market, [3], **options)
    assert torch.equal(batch.actor.flat[3], alone.actor.flat[0])
    assert not torch.equal(batch.actor.flat[3], batch.actor.flat[2])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", OURS)
@pytest.mark.parametrize("fee_bps", [0, 5])
def test_a_gpu_learns_what_the_cpu_does(method, fee_bps):
    market = market_of(walk(500), window=10, fee_bps=fee_bps)
    options = {"method": method, "updates": 3, "optimizer": "sgd", "lr": 0.05}
    cpu, gpu = (train(market, range(4), device=device, **options) for device in ("cpu", "cuda"))
    torch.testing.assert_close(gpu.actor.flat.cpu(), cpu.actor.flat, atol=1e-4, rtol=1e-3)
    assert (decide(gpu, market) == decide(cpu, market)).mean() > 0.99


@pytest.mark.parametrize("method", OURS)
def test_no_tensor_is_left_on_the_cpu_when_the_device_is_another(method):
    """`meta` tensors refuse to mix with the CPU's as a GPU's do, and need no GPU."""
    from rllib_pgsl.learning.objective import Objective

    market = market_of(walk(50), episode_length=20)
    options = Training(method=method, epsilon=0.1).model_copy(update={"device": "meta"})
    network = network_for(market, options, (0, 1)).to("meta")
    batch = Rollouts(market, options, (0, 1)).sample(network, 0)
    Objective(options)(batch, network(batch.observations)).sum().backward()
    assert network.actor.flat.grad.device.type == "meta"
