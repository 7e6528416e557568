"""Our methods: through the public interface, and as a bare loop that shows what that costs."""

from rllib_pgsl import ENV_NAME, PGSLConfig
from rllib_pgsl.learning.network import Network
from rllib_pgsl.learning.objective import Objective
from rllib_pgsl.learning.optimizer import make_optimizer
from rllib_pgsl.learning.rollout import Rollouts
from rllib_pgsl.market.factory import load_periods
from rllib_pgsl.settings.training import Training


class AnyAlgorithm:
    """Trains an RLlib config, and takes the count of steps from its results."""

    algorithm = None

    def build(self, config, seed):
        if self.algorithm:
            self.algorithm.stop()
        self.algorithm, self.steps = config.debugging(seed=seed).build_algo(), 0

    def train(self):
        self.sampled, before = self.algorithm.train()["env_runners"], self.steps
        self.steps = int(self.sampled["num_env_steps_sampled_lifetime"])
        return self.steps - before


class Public(AnyAlgorithm):
    def __init__(self, env_config, **training):
        self.env_config, self.training = env_config, training

    def start(self, seed, updates):
        config = PGSLConfig().environment(ENV_NAME, env_config=self.env_config)
        self.build(config.training(updates_per_iteration=updates, **self.training), seed)

    def weights(self):
        return self.algorithm.get_module().network.export()


class Bare:
    def __init__(self, env_config, **training):
        self.market, self.options = load_periods(**env_config).train, Training(**training)

    def start(self, seed, updates):
        market, options = self.market, self.options
        seeds = range(seed, seed + options.seeds)
        actions = len(market.rules.targets)
        self.network = Network.of(options, market.observation_size, actions, seeds)
        self.rollouts, self.objective = Rollouts(market, options, seeds), Objective(options)
        self.optimizer = make_optimizer(self.network.parameters(), options)
        self.updates, self.done = updates, 0

    def train(self):
        steps = 0
        for _ in range(self.updates):
            batch = self.rollouts.sample(self.network, self.done)
            self.optimizer.zero_grad()
            self.objective(batch, batch.outputs).sum().backward()
            self.optimizer.step()
            self.done += 1
            steps += batch.actions.numel()
        return steps

    def weights(self):
        return self.network.export()
