"""The steps from holding to the agent, which show what sizing, the prior and learning each add."""

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.benchmark import LABELS
from rllib_pgsl.evaluation.significance import CONFIDENCE, TILT_ALLOWANCE, compare_sharpe
from rllib_pgsl.evaluation.tables import Account

STEPS = {
    "hold": "holding",
    "sized_hold": "plus sizing",
    "prior": "plus the prior",
    "agent": "plus learning",
}
COLUMNS = ["step", "strategy", "sharpe", "low", "high"]
COLUMNS += ["difference", "difference_low", "difference_high", "verdict"]
CLAIMS = {
    "beats": "Learning added something",
    "loses": "Learning did harm",
    "unclear": "Learning is not shown to have added anything",
}


def steps_table(accounts: dict[str, Account], dates_per_year: float) -> pd.DataFrame:
    """Each step's Sharpe ratio and its lead over the step before. Empty with no sizing or prior."""
    names = [name for name in STEPS if name in accounts]
    rows = []
    for index, name in enumerate(names if len(names) > 2 else []):
        returns = accounts[name].portfolio
        alone = compare_sharpe(returns, np.zeros_like(returns), dates_per_year)
        row = [STEPS[name], name, alone.agent_sharpe, alone.low, alone.high]
        if index:
            before = accounts[names[index - 1]].portfolio
            lead = compare_sharpe(returns, before, dates_per_year, TILT_ALLOWANCE)
            lead = lead.after_ruin(accounts[name].ruined)
            row += [lead.difference, lead.low, lead.high, lead.verdict]
        rows.append(dict(zip(COLUMNS, row, strict=False)))
    return pd.DataFrame(rows, columns=COLUMNS)


def learning(steps: pd.DataFrame, positions: dict[str, np.ndarray]) -> str | None:
    """One sentence on whether learning added anything to the step before it."""
    if steps.empty:
        return None
    before, last = steps["strategy"].iloc[-2], steps.iloc[-1]
    if np.allclose(positions["agent"], positions[before], atol=1e-6):
        return f"Learning added nothing: the agent is {LABELS[before]}, on every bar."
    interval = f"{last['difference_low']:+z.2f} to {last['difference_high']:+z.2f}"
    doubt = f"with a {CONFIDENCE:.0%} interval of {interval}"
    if np.isnan(last["difference_low"]):
        doubt = "in a test too short for an interval"
    change = f"it changed the Sharpe ratio of {LABELS[before]} by {last['difference']:+z.2f}"
    return f"{CLAIMS[last['verdict']]}: {change}, {doubt}."
