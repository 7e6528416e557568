"""The market a step at a time: `pgsl/Trading-v0`, single and vectorised."""

from typing import Any

import gymnasium as gym
import numpy as np

from rllib_pgsl.errors import InputError
from rllib_pgsl.market import rewards
from rllib_pgsl.market.ledger import RUIN
from rllib_pgsl.market.payoffs import FEATURE_LIMIT, PayoffTables


class Accounts:
    """Episodes in progress, of any `shape`: `()` for one environment, `(n,)` for a vector.

    With `step_rewards`, the `sharpe` reward is paid as each bar's share of the ratio, and not
    as the whole ratio on the last bar.
    """

    def __init__(self, tables: PayoffTables, shape: tuple[int, ...], step_rewards: bool) -> None:
        self.tables = tables
        shares = tables.reward == "sharpe" and step_rewards
        self.reward = "sharpe_share" if shares else tables.reward
        self.window, self.steps, self.cell, self.state = (np.zeros(shape, int) for _ in range(4))
        self.total, self.squares, self.mean, self.second_moment = (
            np.zeros(shape) for _ in range(4)
        )
        self._levels = tables.actions.states.astype(np.float32)[:, None]
        self.forget()

    def forget(self) -> None:
        self.mean[...], self.second_moment[...] = 0, 1

    def restart(self, where: Any, windows: Any) -> None:
        if self.tables.actions.mean:
            raise InputError("market.act: mean positions cannot be stepped. Use argmax.")
        self.window[where] = windows
        self.steps[where] = self.state[where] = self.total[where] = self.squares[where] = 0
        if self.reward == "differential_sharpe":
            self.mean[where], self.second_moment[where] = 0, 1

    def observe(self) -> np.ndarray:
        self.cell = self.tables.windows[self.window[()], self.place()]
        features = self.tables.features.take(self.cell, axis=0)
        if not self.tables.actions.observes_position:
            return features
        return np.concatenate([features, self._levels.take(self.state, axis=0)], axis=-1)

    def place(self) -> Any:
        """How far into its window each episode is."""
        return self.steps[()]

    def step(self, actions: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
        """The reward, terminated (ruin), truncated (the window's end), and the bar's `info`."""
        tables, window, choice = self.tables, self.window[()], (actions, self.state[()])
        net = tables.net[(self.cell, *choice)]
        position = tables.positions[(self.cell % len(tables.positions), *choice)]
        info = {"position": position, "net_return": net}
        self.steps += 1
        ruined = net <= RUIN
        done = (self.steps[()] == tables.lengths[window]) | ruined
        payoff = rewards.payoffs(
            net, tables.deviations[window], self.reward, tables.aversions[window]
        )
        reward = self._pay(payoff, done)
        self.state[...] = tables.actions.successors[choice]
        return reward, ruined, done ^ ruined, info

    def _pay(self, payoff: Any, done: Any) -> Any:
        if self.reward == "differential_sharpe":  # `second_moment` is the moving mean square.
            reward = rewards.differential_sharpe(payoff, self.mean, self.second_moment)
            self.mean += rewards.ADAPTATION * (payoff - self.mean)
            self.second_moment += rewards.ADAPTATION * (payoff**2 - self.second_moment)
            return reward
        if self.reward not in ("sharpe", "sharpe_share"):
            return payoff
        self.total += payoff
        self.squares += payoff * payoff
        shared = self.reward == "sharpe_share"  # `second_moment` is the last episode's variance.
        reward = (
            rewards.sharpe_share(payoff, self.mean, self.second_moment) if shared else payoff * 0
        )
        if not done.any():
            return reward
        lengths, bars_per_year = self.tables.lengths, self.tables.bars_per_year
        mean, variance = rewards.moments(self.total, self.squares, lengths[self.window])
        np.copyto(self.mean, mean, where=done)
        np.copyto(self.second_moment, variance, where=done)
        annual = rewards.bar_sharpe(mean, variance) * np.sqrt(bars_per_year[self.window])
        return reward if shared else np.where(done, annual, 0.0)


def spaces(tables: PayoffTables) -> tuple[gym.spaces.Box, gym.spaces.Discrete]:
    limit = max(FEATURE_LIMIT, *np.abs(tables.actions.states))
    size = tables.features.shape[1] + tables.actions.observes_position
    observations = gym.spaces.Box(-limit, limit, (size,), np.float32)
    return observations, gym.spaces.Discrete(len(tables.actions))


class TradingEnv(gym.Env):
    """An episode is one window of one asset, from flat. `options={"window": i}` picks which."""

    def __init__(self, tables: PayoffTables, step_rewards: bool = False) -> None:
        self.observation_space, self.action_space = spaces(tables)
        self.accounts = Accounts(tables, (), step_rewards)
        self._actions = range(len(tables.actions))
        self._over = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.accounts.forget()
        drawn = self.np_random.integers(len(self.accounts.tables.lengths))
        self.accounts.restart((), (options or {}).get("window", drawn))
        self._over = False
        return self.accounts.observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._over:
            raise gym.error.ResetNeeded("No episode is in progress. Call reset().")
        if int(action) not in self._actions:
            raise ValueError(f"Action {action} is not in {self.action_space}.")
        reward, terminated, truncated, info = self.accounts.step(int(action))
        self._over = bool(terminated or truncated)
        return self.accounts.observe(), float(reward), bool(terminated), bool(truncated), info


class TradingVectorEnv(gym.vector.VectorEnv):
    """Many episodes in one set of array operations. One that ends restarts on the next step."""

    def __init__(self, tables: PayoffTables, num_envs: int, step_rewards: bool = False) -> None:
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = spaces(tables)
        self.observation_space, self.action_space = (
            gym.vector.utils.batch_space(space, num_envs) for space in spaces(tables)
        )
        self.accounts = Accounts(tables, (num_envs,), step_rewards)
        self._done = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.accounts.forget()
        self._restart((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        return self.accounts.observe(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        actions, accounts, waiting = np.asarray(actions), self.accounts, self._done
        if actions.min() < 0 or actions.max() >= len(accounts.tables.actions):
            raise ValueError(f"An action is not in {self.single_action_space}.")
        memory = accounts.mean[waiting], accounts.second_moment[waiting]
        reward, terminated, truncated, info = accounts.step(actions)
        self._done = terminated | truncated
        if len(memory[0]):  # Those episodes were over: undo their step, and start anew.
            accounts.mean[waiting], accounts.second_moment[waiting] = memory
            reward[waiting] = info["position"][waiting] = info["net_return"][waiting] = 0
            terminated[waiting] = truncated[waiting] = False
            self._restart(waiting)
        info |= {f"_{name}": ~waiting for name in info}
        return accounts.observe(), reward, terminated, truncated, info

    def _restart(self, where: np.ndarray) -> None:
        windows = len(self.accounts.tables.lengths)
        self.accounts.restart(where, self.np_random.integers(windows, size=where.sum()))
        self._done = self._done & ~where
