"""Does an agent learn when not to trade? Run `python -m benchmarks.fee_market`.

It trains through `run` on 25,000 bars of the persistent-signal market, and is scored on a million
fresh ones, beside the rule that ignores fees and the best rule there is.
"""

import tempfile

import numpy as np

from benchmarks.peers.results import table
from rllib_pgsl import run, start_ray
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.store.ensembles import load_ensembles
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.replay import replay

PERSISTENCE, WORTH, NOISE = 0.8, 0.15, 0.01
SIZES = np.array([0.0, 1, -1])
GRID = np.linspace(-5, 5, 401)
SETTINGS = {
    "data": {"source": "synthetic:persistent?bars=27000&seed=1"},
    # Of 25,000 bars, 20,000 train and 5,000 validate. The rest are the run's own test.
    "split": {"folds": 1, "test_fraction": 2 / 27, "validation": 0.2, "refit": False},
    "gamma": 0.9,
    "lr_end": 0,
    "grid": {"method": ["supervised", "exact"], "hidden": [[8], [64, 64]]},
}


def value_iteration(fee, aversion):
    """[states, signals] The best next state, where each bar in the market also costs `aversion`."""
    moves = np.exp(-((GRID - PERSISTENCE * GRID[:, None]) ** 2) / (2 * (1 - PERSISTENCE**2)))
    moves /= moves.sum(1, keepdims=True)
    new, old = SIZES[:, None, None], SIZES[None, :, None]
    rewards = new * WORTH * NOISE * GRID - fee * abs(new - old) - aversion * new**2
    values = np.zeros((3, len(GRID)))
    for _ in range(200):
        q = rewards + (values @ moves.T)[:, None]
        values = q.max(0)
    return q.argmax(0)


def follow_rule(rule, signal):
    state, states, cells = 0, [], rule.T.tolist()
    for cell in np.searchsorted(GRID[:-1] + (GRID[1] - GRID[0]) / 2, signal).tolist():
        states.append(state := cells[cell][state])
    return SIZES[states]


def best_sharpe(market):
    """Of the best rules: the first has the most profit, and the rest sit out weak signals."""
    signal, fee = market.features[:, -1], market.settings.fee_bps / 1e4
    rules = (value_iteration(fee, aversion) for aversion in np.linspace(0, 1.2e-3, 7))
    return [market.sharpe(follow_rule(rule, signal)) for rule in rules]


def measure(fee_bps, returns, fresh):
    features = {"returns": returns, "columns": ["signal"]}
    with tempfile.TemporaryDirectory() as out:
        run(SETTINGS, out=out, market={"fee_bps": fee_bps}, features=features)
        (agent,) = load_ensembles(RunFolder(out))
    (decided,) = replay([agent], fresh)
    earns = ~np.isnat(decided.market.panel.earned)
    market, decisions = decided.market.where(earns), decided.levels[earns]
    signal, sharpe = market.features[:, -1], market.sharpe
    best = best_sharpe(market)
    figures = (sharpe(np.sign(signal)), best[0], max(best), sharpe(decisions))
    share, turnover = figures[3] / max(best), np.abs(np.diff(decisions)).mean()
    return (
        str(fee_bps),
        str(returns),
        *(f"{each:.2f}" for each in figures),
        f"{share:.0%}",
        f"{turnover:.2f}",
        agent.name,
    )


if __name__ == "__main__":
    start_ray(log_to_driver=False)
    # The agent is in force from its first test date, so the fresh market starts that much earlier.
    unseen = load_assets(
        "synthetic:persistent?bars=1025000&seed=2", DataSettings(extra_columns="signal")
    )
    rows = [measure(fee, returns, unseen) for fee, returns in ((2, 0), (10, 0), (25, 0), (10, 10))]
    headings = ("Fee, bps", "Past returns seen", "Fee-blind", "Most profit", "Best Sharpe", "Agent")
    print(table((*headings, "Of best", "Turnover a bar", "Chosen"), rows))
