"""Mean positions train on the portfolio's utility, through the one cross-entropy."""

import numpy as np
import pytest
import torch

from rllib_pgsl.learning.objective import Objective
from rllib_pgsl.learning.portfolio import PortfolioRollouts
from rllib_pgsl.market.market import Scaler
from tests.market.test_sizing import EVERY_RULE, ragged
from tests.markets import OURS, agents_of, earning, network_for, train


def panel_market(**terms):
    market = earning(ragged(0), 2, **{"act": "mean", "fee_bps": 20, "borrow_bps": 300} | terms)
    return Scaler.fit(market.features)(market)


def our_gradient(rollouts, network, update=0):
    objective = Objective(rollouts.agents)
    batch, outputs = rollouts.sample(network, update)
    loss = objective(objective.prepare(batch, outputs), outputs).sum()
    return -torch.autograd.grad(loss, network.actor.flat)[0]


def probabilities(network, market):
    return network.logits(torch.tensor(market.features).T[None]).softmax(1)


def levels_of(network, market):
    return probabilities(network, market)[0].T @ torch.tensor([0.0, 1, -1])


@pytest.mark.parametrize("sizing", [{}, EVERY_RULE], ids=["plain", "sized"])
@pytest.mark.parametrize("reward", ["sharpe", "mean_variance", "scaled_return", "log_return"])
@pytest.mark.parametrize("episode_length", [30, 1000])
def test_exact_labels_give_autograds_gradient_through_the_ledger(sizing, reward, episode_length):
    market = panel_market(reward=reward, episode_length=episode_length, **sizing)
    agents = agents_of(method="exact", hidden=(8,), episodes_per_update=2)
    network, rollouts = network_for(market, agents), PortfolioRollouts(market, agents)
    windows = [rollouts.windows[index] for index in rollouts.episodes(0)[0]]
    utility = sum(rollouts.utility(levels_of(network, each), each) for each in windows) / 2
    theirs = torch.autograd.grad(utility, network.actor.flat)[0]
    tolerance = 1e-4 * float(theirs.abs().max())
    assert tolerance > 0
    torch.testing.assert_close(our_gradient(rollouts, network), theirs, atol=tolerance, rtol=1e-3)


def test_that_utility_is_the_sharpe_ratio_that_is_scored():
    market, agents = panel_market(**EVERY_RULE), agents_of(method="exact")
    levels = np.random.default_rng(0).uniform(-1, 1, len(market))
    utility = PortfolioRollouts(market, agents).utility(torch.tensor(levels), market)
    dates, per_year = len(market.panel.calendar), market.panel.dates_per_year
    yearly = float(utility) * (per_year * (dates - 1) / dates) ** 0.5
    assert yearly == pytest.approx(market.sharpe(levels))


def test_sampled_labels_give_the_same_gradient_on_average():
    market, exact = panel_market(), agents_of(method="exact", hidden=())
    network = network_for(market, exact)
    expected = our_gradient(PortfolioRollouts(market, exact), network)
    sampled = PortfolioRollouts(market, agents_of(hidden=(), episodes_per_update=50))
    mean = sum(our_gradient(sampled, network, update) for update in range(60)) / 60
    assert (mean - expected).norm() < 0.1 * expected.norm()


def test_the_kl_label_has_the_gradient_of_the_divergence_from_the_prior():
    market = panel_market(prior="trend:5")
    free, held = (agents_of(method="exact", prior="trend:5", kl_coeff=each) for each in (0, 0.7))
    network = network_for(market, free)
    network.actor.flat.data += 0.05 * torch.randn(1, network.actor.flat.shape[1])
    ours = [our_gradient(PortfolioRollouts(market, each), network) for each in (free, held)]
    pi = torch.distributions.Categorical(probabilities(network, market)[0].T)
    prior = torch.distributions.Categorical(logits=torch.tensor(market.features[:, :3]))
    divergence = torch.distributions.kl_divergence(pi, prior).mean()
    expected = torch.autograd.grad(0.7 * divergence, network.actor.flat)[0]
    torch.testing.assert_close(ours[0] - ours[1], expected, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("method", OURS)
@pytest.mark.parametrize("episode_length", [30, 1000])
def test_an_agent_learns_the_same_bits_alone_or_in_a_batch(method, episode_length):
    market = panel_market(prior="hold", episode_length=episode_length, **EVERY_RULE)
    options = {"method": method, "updates": 4, "prior": "hold", "lr": 0.05}
    batch = train(market, range(5), own=[{"kl_coeff": seed / 10} for seed in range(5)], **options)
    alone = train(market, [3], kl_coeff=0.3, **options)
    assert torch.equal(batch.actor.flat[3], alone.actor.flat[0])
