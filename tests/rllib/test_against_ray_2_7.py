"""Our labels against the real PG and A2C. `.ci/run` sets up Ray 2.7.2 for this."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from rllib_pgsl.learning.objective import Objective
from rllib_pgsl.rllib.built_in.environment import side_command, side_python
from rllib_pgsl.rllib.steps import Steps
from tests.markets import agents_of, market_of, network_for, walk

pytestmark = pytest.mark.slow
STEPS = 50


@pytest.mark.parametrize(
    ("ours", "theirs", "factor", "options"),
    [
        ("reinforce", "rllib-pg", 1, {}),
        ("a2c", "rllib-a2c", STEPS, {"gae_lambda": 0.8}),  # It sums over steps, and we average.
        ("a2c", "rllib-a2c", STEPS, {"gae_lambda": 1, "entropy_coeff": 0.05}),
    ],
)
def test_the_same_weights_and_batch_give_the_same_loss_and_gradient(
    tmp_path, ours, theirs, factor, options
):
    market, agents = market_of(walk(80), window=10), agents_of(method=ours, gamma=0.9, **options)
    options, objective = agents.options, Objective(agents)
    network, random = network_for(market, agents), np.random.default_rng(0)
    seen = random.normal(size=(STEPS + 1, 11)).astype(np.float32)
    actions, rewards = random.integers(3, size=STEPS), random.normal(size=STEPS).astype(np.float32)

    def features(observations):
        return torch.tensor(observations).T[None]

    steps = Steps(seen[:-1], actions, rewards, np.array([29, 49]), np.array([49]), seen[-1:])
    critic = network.critic and (lambda observations: network(features(observations)).values[0])
    batch = steps.batch(features(seen[:-1]), 0, critic)
    outputs = network(batch.observations)
    loss = objective(objective.prepare(batch, outputs), outputs).sum()
    loss.backward()

    def named(tensor_of):
        parts = network.named_children()
        return {
            f"{name}/{key}": each
            for name, part in parts
            for key, each in part.named(tensor_of(part.flat)).items()
        }

    trajectory = {"obs": seen[:-1], "new_obs": seen[1:], "actions": actions, "rewards": rewards}
    np.savez(tmp_path / "given.npz", **trajectory, **named(torch.Tensor.detach))
    market.tables.save(tmp_path / "tables.npz")
    settings = options.model_dump() | {"method": theirs, "seed": 0, "batch": STEPS}
    command = side_command(side_python(), Path(__file__).with_name("legacy_gradient.py"))
    alone = {"HOME": str(tmp_path), "RAY_ENABLE_AUTO_CONNECT": "0"}
    subprocess.run([*command, json.dumps(settings)], cwd=tmp_path, env=alone, check=True)

    answer = np.load(tmp_path / "answer.npz")
    for name, gradient in named(lambda flat: flat.grad).items():
        assert np.abs(answer[name]).max() > 1e-4
        assert gradient.numpy().ravel() == pytest.approx(answer[name].ravel() / factor, abs=1e-6)
    # The entropy label has the bonus's gradient, but its cross-entropy is E[(log pi)^2].
    log_pi = outputs.logits.log_softmax(1)
    offset = options.entropy_coeff * (log_pi.exp() * (log_pi**2 - log_pi)).sum(1).mean()
    assert (loss - offset).item() == pytest.approx(answer["loss"] / factor, abs=1e-5)
