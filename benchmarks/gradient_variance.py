"""How noisy each method's gradient is. Run `python -m benchmarks.gradient_variance`.

At fixed starting weights on a planted market of the paper's size, with no fees, it draws many
batches. Scales differ between methods, so the variance is given over the mean's squared norm:
the number of episodes that it takes for signal and noise to be level.
"""

import torch

from benchmarks.peers.results import table
from benchmarks.peers.work import PAPER_BARS, planted
from rllib_pgsl.learning.agents import Agents
from rllib_pgsl.learning.network import Network
from rllib_pgsl.learning.objective import Objective
from rllib_pgsl.learning.rollout import Rollouts
from rllib_pgsl.market.factory import load_periods
from rllib_pgsl.settings.training import Training

BATCHES = 20_000
VARIANTS = [
    {"method": "reinforce", "weight": "episode"},
    {"method": "reinforce", "weight": "to_go"},
    {"method": "reinforce", "weight": "discounted"},
    {"method": "reinforce", "weight": "immediate"},
    {"method": "reinforce", "weight": "immediate", "sign_labels": True},
    {"method": "a2c", "advantage": "monte_carlo"},
    {"method": "a2c", "advantage": "gae"},
    {"method": "a2c", "advantage": "td"},
    {"method": "ppo"},
    {"method": "exact"},
    {"method": "supervised"},
    {"method": "imitation"},
]


def noise_to_signal(market, given):
    agents = Agents(Training(gamma=0.5, **given))
    network = Network(agents, market.observation_size, 3)
    rollouts, objective = Rollouts(market, agents), Objective(agents)
    # The noisiest need far more batches before their mean shows.
    count = BATCHES if given.get("weight") in ("episode", "to_go") else BATCHES // 20
    total, squares = torch.zeros_like(network.actor.flat, dtype=torch.double), 0.0
    for update in range(count):
        batch, outputs = rollouts.sample(network, update)
        loss = objective(objective.prepare(batch, outputs), outputs).sum()
        gradient = torch.autograd.grad(loss, network.actor.flat)[0].double()
        total += gradient
        squares += float(gradient.square().sum())
    mean_squared = float((total / count).square().sum())
    variance = max(squares / count - mean_squared, 0) * count / (count - 1)
    return variance / (mean_squared - variance / count)  # The mean's own noise inflates its norm.


if __name__ == "__main__":
    torch.set_num_threads(1)
    tables = load_periods(
        data=planted(PAPER_BARS), market={"fee_bps": 0, "reward": "scaled_return"}
    )
    rows = [
        (
            ", ".join(f"{key}: {value}" for key, value in given.items()),
            f"{noise_to_signal(tables.train, given):.3g}",
        )
        for given in VARIANTS
    ]
    print(table(("Labels", "Variance / squared mean"), rows))
