"""Our PPO and RLlib's on CartPole, at the same settings."""

from benchmarks.peers.trainers.ours import AnyAlgorithm
from rllib_pgsl import PGSLConfig
from rllib_pgsl.rllib.built_in.trainer import plain_ppo


class CartPole(AnyAlgorithm):
    def __init__(self, method, hidden, envs, batch, epochs):
        if method == "ppo":
            config = PGSLConfig().training(
                method=method, hidden=hidden, ppo_epochs=epochs, normalize_advantages=True
            )
        else:
            model = {"fcnet_hiddens": hidden, "fcnet_activation": "relu", "vf_share_layers": False}
            config = plain_ppo().rl_module(model_config=model)
            config.training(num_epochs=epochs, lambda_=0.95, vf_loss_coeff=0.5)
        config.environment("CartPole-v1").env_runners(
            num_env_runners=0,
            num_envs_per_env_runner=envs,
            rollout_fragment_length=batch // envs,
            gym_env_vectorize_mode="vector_entry_point",
        )
        self.config = config.training(train_batch_size=batch, lr=0.003, clip_param=0.2)

    def start(self, seed, updates):
        self.build(self.config.debugging(log_sys_usage=False), seed)

    def episode_return(self):
        return float(self.sampled["episode_return_mean"])
