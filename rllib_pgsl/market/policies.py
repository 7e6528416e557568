"""From anyone's policy to dated positions, which `score` can judge."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import iso_date
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.factory import load_played
from rllib_pgsl.market.market import Market


def positions_of(
    policy: Callable[[np.ndarray], Any], env_config: Mapping[str, Any], play: Any = "validation"
) -> pd.DataFrame:
    """The positions that a policy decides on, by date, with a column for each asset.

    Each asset is played in one piece, from flat, with the training period's scaler. The values are
    levels, before any sizing, so `score` is to be given the same costs, lag and sizing.

    Args:
        policy: From one observation of `pgsl/Trading-v0` to an action.
        env_config: The one that the policy was trained with.
        play: `validation`, `train`, or other prices.
    """
    return dated_positions(lambda market: _levels(policy, market), env_config, play)


def dated_positions(
    decide: Callable[[Market], np.ndarray], env_config: Mapping[str, Any], play: Any
) -> pd.DataFrame:
    """As `positions_of`, for a function from a scaled market to its levels."""
    given = {key: each for key, each in env_config.items() if key not in ("play", "step_rewards")}
    market, fitted = load_played(play, **given)
    if fitted and fitted.was_trained_on(market) and not (isinstance(play, str) and play == "train"):
        until = iso_date(np.datetime64(fitted.last_date))
        warnings.warn(
            f"The policy was trained on these prices until {until}. For a fair verdict, score "
            f"only positions.loc['{until}':].",
            stacklevel=3,
        )
    panel = market.panel
    table = np.full((len(panel.dates), len(panel.assets)), np.nan)
    table[panel.time, panel.asset] = decide(market)
    frame = pd.DataFrame(table, pd.DatetimeIndex(panel.dates, name="date"), list(panel.assets))
    return frame.iloc[:, list(panel.columns)]


def _levels(policy: Callable[[np.ndarray], Any], market: Market) -> np.ndarray:
    """[cells] Unlike an episode, this goes on to the newest bar, whose return is not yet known."""
    actions, levels = market.actions, np.empty(len(market))
    if actions.mean:
        raise InputError("market.act: a policy that gives one action has no mean. Use argmax.")
    seen = actions.states.astype(np.float32)[:, None][:, : int(actions.observes_position)]
    for cells in market.panel.columns.values():
        state = 0
        for cell in cells:
            action = _action(policy(np.append(market.features[cell], seen[state])), len(actions))
            levels[cell], state = actions.targets[action, state], actions.successors[action, state]
    return levels


def _action(given: Any, count: int) -> int:
    try:
        return range(count).index(np.asarray(given).item())
    except (TypeError, ValueError):
        raise InputError(
            f"The policy gave {given!r}. It must give one action, from 0 to {count - 1}: an index "
            "into market.positions, and not a position."
        ) from None
