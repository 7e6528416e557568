"""rejax's PPO with one epoch and one minibatch, compiled whole, environment included."""

import time

import jax
import jax.numpy as jnp
from gymnax.environments import spaces
from rejax import PPO

from benchmarks.peers.trainers.tables import as_ours, read


class Market:
    """Gymnax's interface, without the reset that its base class computes at every step."""

    default_params = None

    def __init__(self, features, rewards):
        self.features, self.rewards = jnp.asarray(features), jnp.asarray(rewards)

    def observation_space(self, params):
        return spaces.Box(-jnp.inf, jnp.inf, self.features.shape[1:])

    def action_space(self, params):
        return spaces.Discrete(self.rewards.shape[1])

    def reset(self, key, params):
        return self.features[0], jnp.int32(0)

    def step(self, key, row, action, params):
        following = (row + 1) % len(self.features)
        return self.features[following], following, self.rewards[row, action], following == 0, {}


class Rejax:
    def __init__(self, tables, hidden, batch, envs, lr, gamma, seeds=1):
        features, rewards, rows = read(tables, envs)
        algorithm = PPO.create(
            env=Market(features, rewards),
            agent_kwargs={"hidden_layer_sizes": hidden, "activation": "relu"},
            num_envs=envs,
            num_steps=batch // envs,
            num_epochs=1,
            num_minibatches=1,
            learning_rate=lr,
            gamma=gamma,
            ent_coef=0.0,
        )

        def begin(seed):
            state = algorithm.init_state(jax.random.PRNGKey(seed))
            return state.replace(env_state=jnp.int32(rows), last_obs=jnp.asarray(features[rows]))

        def over_seeds(function):
            return jax.vmap(function) if seeds > 1 else function

        def advance(state, updates):
            update = over_seeds(algorithm.train_iteration)
            return jax.lax.fori_loop(0, updates, lambda _, state: update(state), state)

        self.seeds, self.steps_per_update = seeds, seeds * algorithm.iteration_size
        started = time.perf_counter()
        self._begin = jax.jit(over_seeds(begin))
        self.start(0, 1)
        self._advance = jax.jit(advance).lower(self.state, 1).compile()
        self._compile_seconds = time.perf_counter() - started

    def start(self, seed, updates):
        seeds = seed + jnp.arange(self.seeds) if self.seeds > 1 else seed
        self.state, self.updates = jax.block_until_ready(self._begin(seeds)), updates

    def train(self):
        self.state = jax.block_until_ready(self._advance(self.state, self.updates))
        return self.updates * self.steps_per_update

    def weights(self):
        actor = self.state.actor_ts.params["params"]
        layers = [*actor["features"].values(), actor["action_logits"]]
        if self.seeds == 1:
            layers = jax.tree.map(lambda array: array[None], layers)
        return as_ours((layer["kernel"].mT, layer["bias"]) for layer in layers)

    def compile_seconds(self):
        return self._compile_seconds
