import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from rllib_pgsl import InputError
from rllib_pgsl.learning import streams
from rllib_pgsl.learning.network import Network
from rllib_pgsl.learning.optimizer import Descent, gradient_norms, prepare_step
from rllib_pgsl.settings.training import Training


@pytest.mark.parametrize("hidden", [(), (5,), (64, 64), (40, 96, 33)])
@pytest.mark.parametrize("viewers", [1, 3])
def test_the_written_out_passes_equal_autograd(hidden, viewers):
    torch.manual_seed(0)
    actor = Network(7, 3, range(3), hidden).actor
    observations, upstream = torch.randn(viewers, 7, 901), torch.randn(3, 3, 901)
    weights, expected = list(actor.named(actor.flat).values()), observations
    for layer, (weight, bias) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
        expected = weight @ (expected.relu() if layer else expected) + bias
    ours = actor(observations)
    torch.testing.assert_close(ours, expected)
    gradients = [torch.autograd.grad(each, actor.flat, upstream)[0] for each in (ours, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_users_network_gets_weights_for_each_seed():
    def make(inputs, outputs):
        return nn.Sequential(nn.Linear(inputs, 4), nn.Tanh(), nn.Linear(4, outputs))

    observations = torch.randn(1, 5, 20)
    batch, alone = Network(5, 3, (0, 1), make=make), Network(5, 3, (1,), make=make)
    plain = make(5, 3)
    plain.load_state_dict({name: torch.tensor(each[1]) for name, each in batch.export().items()})
    torch.testing.assert_close(batch.logits(observations)[1], plain(observations[0].T).T)
    assert torch.equal(batch.logits(observations)[1], alone.logits(observations)[0])


def test_a_network_that_mixes_days_is_refused():
    class Centred(nn.Linear):
        def forward(self, rows):
            return super().forward(rows - rows.mean(0))

    with pytest.raises(InputError, match="look-ahead"):
        Network(5, 3, (0,), make=Centred)


def test_clipping_is_for_each_agent_and_weight_decay_is_decoupled():
    weights = nn.Parameter(torch.ones(2, 2))
    weights.grad = torch.tensor([[30.0, 40], [0.3, 0.4]])
    options = Training(optimizer="sgd", lr=0.1, grad_clip=1, weight_decay=0.5)
    optimizer = Descent([weights], options)
    assert prepare_step(optimizer, options, 0, 2).tolist() == pytest.approx([50, 0.5])
    assert gradient_norms([weights.grad], 2).tolist() == pytest.approx([1, 0.5])
    optimizer.step()
    assert weights.flatten().tolist() == pytest.approx([0.89, 0.87, 0.92, 0.91])


@pytest.mark.parametrize(("name", "kind"), [("adam", torch.optim.AdamW), ("sgd", torch.optim.SGD)])
def test_the_optimizers_are_torchs(name, kind):
    torch.manual_seed(0)
    ours, theirs = (nn.Parameter(torch.linspace(-1, 1, 50)) for _ in range(2))
    given = {"lr": 0.1, "weight_decay": 0.01}
    optimizers = Descent([ours], Training(optimizer=name, **given)), kind([theirs], **given)
    for _ in range(5):
        ours.grad = theirs.grad = torch.randn(50)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs)


def test_streams_are_splitmix64():
    def splitmix(state):
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        return (state ^ state >> 27) * 0x94D049BB133111EB % 2**64

    draws = streams.uniform(streams.counters([0], 1, 4))[0, 0]
    top_bits = [splitmix(step * 0x9E3779B97F4A7C15 % 2**64) >> 40 for step in range(4)]
    assert draws.tolist() == [(bits / 2**24 + 0.5) % 1 for bits in top_bits]


def test_draws_are_uniform_and_unrelated_across_seeds_updates_and_episodes():
    places = streams.counters([streams.key(seed) for seed in range(3)], 2, 20_000)
    draws = torch.cat(
        [streams.uniform(places, update).flatten(0, 1) for update in range(3)]
    ).numpy()
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(draws) - np.eye(18)).max() < 4 / 20_000**0.5
