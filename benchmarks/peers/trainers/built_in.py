"""RLlib's own PG and A2C (Ray 2.7.2) and PPO (current), as the product builds them."""

from rllib_pgsl.market.payoffs import PayoffTables
from rllib_pgsl.rllib.built_in.trainer import BuiltInTrainer

_ONE_PLAIN_STEP = {
    "ppo_epochs": 1,
    "clip_param": 0.2,
    "gae_lambda": 0.95,
    "vf_share_layers": False,
    "vf_loss_coeff": 0.5,
    "entropy_coeff": 0.0,
    "grad_clip": None,
}


class BuiltIn:
    trainer = None

    def __init__(self, tables, **options):
        self.market, self.options = PayoffTables.load(tables), _ONE_PLAIN_STEP | options

    def start(self, seed, updates):
        if self.trainer:
            self.trainer.algorithm.stop()
        self.trainer, self.updates = (
            BuiltInTrainer(self.market, self.options | {"seed": seed}),
            updates,
        )

    def train(self):
        return self.trainer.train(self.updates)[0]

    def weights(self):
        return self.trainer.weights()
