"""Our methods as a bare loop with no Ray, which shows what the public interface costs."""

from rllib_pgsl.learning.network import Network
from rllib_pgsl.learning.objective import Objective
from rllib_pgsl.learning.optimizer import Descent
from rllib_pgsl.learning.rollout import Rollouts
from rllib_pgsl.market.factory import load_periods
from rllib_pgsl.settings.training import Training


class Bare:
    def __init__(self, env_config, **training):
        self.market, self.options = load_periods(**env_config).train, Training(**training)

    def start(self, seed, updates):
        market, options = self.market, self.options
        seeds = range(seed, seed + options.seeds)
        actions = len(market.rules.targets)
        self.network = Network.of(options, market.observation_size, actions, seeds)
        self.network.to(options.device)
        self.rollouts, self.objective = Rollouts(market, options, seeds), Objective(options)
        self.optimizer = Descent(self.network.parameters(), options)
        self.updates, self.done = updates, 0

    def train(self):
        steps = 0
        for _ in range(self.updates):
            batch = self.rollouts.sample(self.network, self.done)
            self.network.zero_grad()
            self.objective(batch, batch.outputs).sum().backward()
            self.optimizer.step()
            self.done += 1
            steps += batch.actions.numel()
        return steps

    def weights(self):
        return self.network.export()
