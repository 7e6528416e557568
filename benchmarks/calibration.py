"""Whether each printed probability is true. Run `python -m benchmarks.calibration [PART]`.

`quick` simulates returns and positions, with no training. `procedure` puts markets through folds,
training, early stopping and the choice of setting. Exits with 1 if a rate is out of its bounds.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import binom

from benchmarks.peers.results import table
from rllib_pgsl.data.synthetic import SIGMA, noise
from rllib_pgsl.evaluation.assess import Assessment, assess
from rllib_pgsl.evaluation.ranking import spa_p_value, tie_p_values
from rllib_pgsl.evaluation.significance import FEWEST_DATES_FOR_POWER, compare_sharpe
from rllib_pgsl.experiment.design.study import Study
from rllib_pgsl.experiment.results.backtest import backtest
from rllib_pgsl.experiment.results.choosing import Merit, choose
from rllib_pgsl.experiment.sweep.plan import Search, make_searches
from rllib_pgsl.experiment.sweep.training import Launch, train
    FEWEST_DATES_FOR_POWER,
    TILT_ALLOWANCE,
    compare_sharpe,
)
from rllib_pgsl.evaluation.significance import (
from rllib_pgsl.settings.config_file import load_settings
from rllib_pgsl.store.agents import AgentStore
from rllib_pgsl.store.folder import RunFolder

YEAR = 252
BARS = (100, 500, 2_500)
WARM_UP = 500
# How often a rate that is just as claimed falls past a bound. The quick part has many more rows.
QUICK_LUCK, PROCEDURE_LUCK = 0.002, 0.02
SETTINGS = {
    "split": {"folds": 3, "refit": False},
    "seeds": 2,
    "updates": 40,
    "grid": {"method": ["reinforce", "supervised"], "lr": [0.003, 0.03]},
}


class Rate(NamedTuple):
    """How often an event came up, and the least and most often that it may."""

    event: str
    case: str
    count: int
    draws: int
    least: int
    most: int

    @property
    def met(self) -> bool:
        return self.least <= self.count <= self.most

    def cells(self) -> tuple[str, ...]:
        seen = f"{self.count:,} of {self.draws:,} ({self.count / self.draws:.1%})"
        bounds = f"{self.least:,} to {self.most:,}"
        return self.event, self.case, seen, bounds, "met" if self.met else "NOT MET"


def rate(
    event: str,
    case: str,
    happened: Sequence[bool],
    low: float,
    high: float,
    luck: float = QUICK_LUCK,
) -> Rate:
    """The count of an event whose true rate is claimed to be between `low` and `high`."""
    draws = len(happened)
    least, most = int(binom.ppf(luck, draws, low)), int(binom.isf(luck, draws, high))
    return Rate(event, case, int(sum(happened)), draws, least, most)


def market(
    rng: np.random.Generator, bars: int, memories: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns with no edge, [bars], and trend followers' positions on them, [memories, bars].

    A negative memory trades against the trend.
    """
    returns = noise(rng, WARM_UP + bars)["return"]
    level, now = returns.cumsum(), np.arange(WARM_UP, WARM_UP + bars) - 2
    signed = np.array(memories)[:, None]
    return returns[WARM_UP:], np.sign(signed * (level[now] - level[now - np.abs(signed)]))


def verdict_rates(draws: int) -> Iterator[Rate]:
    for bars, memory in product(BARS, (1, 60, -250)):
        rng, verdicts = np.random.default_rng([0, bars, abs(memory)]), []
        for _ in range(draws):
            hold, (position,) = market(rng, bars, [memory])
            verdicts.append(compare_sharpe(position * hold, hold, YEAR).verdict)
        case = f"{bars:,} bars, memory {memory}"
        yield rate("`beats`", case, [each == "beats" for each in verdicts], 0, 0.025)
        yield rate("`beats` or `loses`", case, [each != "unclear" for each in verdicts], 0, 0.05)


def sized_panel(rng: np.random.Generator, bars: int, assets: int, memory: int) -> np.ndarray:
    """[3, bars] A portfolio with no edge: held, held at equal risk, and following a sized trend.

    Its assets differ in volatility, and half of their variance is shared.
    """
    common, *own = (noise(rng, WARM_UP + bars)["return"] for _ in range(assets + 1))
    returns = (common + np.array(own)) / np.sqrt(2) * np.geomspace(0.5, 2, assets)[:, None]
    level, squares = returns.cumsum(-1), (returns**2).cumsum(-1)
    now = np.arange(WARM_UP, WARM_UP + bars) - 2
    size = SIGMA / np.sqrt((squares[:, now] - squares[:, now - 60]) / 60)
    trend = np.sign(memory * (level[:, now] - level[:, now - abs(memory)]))
    return (np.array([size**0, size, size * trend]) * returns[:, WARM_UP:]).mean(1)


def step_rates(draws: int) -> Iterator[Rate]:
    """The verdict against cash, and the intervals in the table of steps."""
    for bars, (assets, memory) in product((250, *BARS), ((1, 1), (1, -250), (8, 60), (8, -250))):
        rng, seen = np.random.default_rng([4, bars, assets, abs(memory)]), []
        for _ in range(draws):
            hold, sized, trend = sized_panel(rng, bars, assets, memory)
            # Holding's deviation is known, so adding this much gives it a true Sharpe ratio of 1.
            scales = np.geomspace(0.5, 2, assets) / assets
            drift = SIGMA * np.sqrt((scales.sum() ** 2 + (scales**2).sum()) / 2 / YEAR)
            own = compare_sharpe(hold + drift, 0 * hold, YEAR)
            cash = compare_sharpe(trend, 0 * hold, YEAR).verdict
            pairs = (sized, hold), (0.9 * sized + 0.1 * trend, sized)
            steps = [compare_sharpe(*pair, YEAR, TILT_ALLOWANCE).verdict for pair in pairs]
            added = [verdict == "beats" for verdict in (cash, *steps)]
            seen.append([*added, cash != "unclear", not own.low <= 1 <= own.high])
        claims = {
            "`beats` against cash": 0.025,
            "Sizing is said to add": 0.025,
            "A small tilt is said to add": 0.025,
            "`beats` or `loses` against cash": 0.05,
            "A step's interval misses a true Sharpe of 1": 0.05,
        }
        case = f"{bars:,} bars, {assets} sized, memory {memory}"
        for (event, most), happened in zip(claims.items(), np.transpose(seen), strict=True):
            yield rate(event, case, happened.tolist(), 0, most)


def power_rates(draws: int) -> Iterator[Rate]:
    """One market gives the detectable difference, and the next is given that much of an edge."""
    for bars, memory in product((FEWEST_DATES_FOR_POWER, *BARS[1:]), (1, 60)):
        rng, found = np.random.default_rng([1, bars, memory]), []
        for _ in range(draws):
            hold, (position,) = market(rng, bars, [memory])
            claimed = compare_sharpe(position * hold, hold, YEAR).detectable
            hold, (position,) = market(rng, bars, [memory])
            edge = claimed / np.sqrt(YEAR) * SIGMA
            found.append(compare_sharpe(position * hold + edge, hold, YEAR).verdict == "beats")
        yield rate(
            "Detectable difference found", f"{bars:,} bars, memory {memory}", found, 0.8, 0.9
        )


def sweep(rng: np.random.Generator, bars: int, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Holding's returns, [bars], and those of settings that are as good, [settings, bars]."""
    if kind == "8 near holding":
        hold, _ = market(rng, bars, [1])
        return hold, hold * (rng.random((8, bars)) > 0.05)
    memories = {
        "2 trends": [1, 2],
        "2 slow trends": [60, -250],
        "8 trends": [1, 2, 5, 20, -3, -10, -60, -250],
        "60 trends": range(1, 61),
    }
    hold, positions = market(rng, bars, memories[kind])
    return hold, positions * hold


def spa_rates(draws: int) -> Iterator[Rate]:
    for bars, kind in ((100, "8 trends"), (500, "8 trends"), (500, "8 near holding")):
        rng = np.random.default_rng([2, bars])
        sweeps = (sweep(rng, bars, kind) for _ in range(draws))
        small = [spa_p_value(settings, hold) < 0.05 for hold, settings in sweeps]
        yield rate("SPA below 0.05", f"{bars:,} bars, {kind}", small, 0, 0.05)
    rng, small = np.random.default_rng(5), []
    for _ in range(draws):
        _, sized, trend = sized_panel(rng, 250, 8, -250)
        tilts = sized + np.outer([-0.1, 0.1, 0.3], trend)
        small.append(spa_p_value(tilts, sized, TILT_ALLOWANCE) < 0.05)
    yield rate("SPA below 0.05", "250 bars, 3 tilts on 8 sized", small, 0, 0.05)


def tie_rates(draws: int) -> Iterator[Rate]:
    for bars, kind in product(
        BARS, ("2 trends", "2 slow trends", "8 trends", "60 trends", "8 near holding")
    ):
        rng = np.random.default_rng([3, bars])
        dropped = [tie_p_values(sweep(rng, bars, kind)[1]).min() <= 0.05 for _ in range(draws)]
        yield rate("Some equal setting not tied", f"{bars:,} bars, {kind}", dropped, 0, 0.05)


def quick(draws: int) -> Iterator[Rate]:
    yield from verdict_rates(draws)
    yield from step_rates(draws)
    yield from power_rates(draws // 2)
    yield from spa_rates(draws // 2)  # `arch` resamples in a Python loop.
    yield from tie_rates(draws)


def searches_for(folder: Path, source: str, fee_bps: float) -> list[Search]:
    folder.mkdir()
    study = Study(*load_settings(SETTINGS, {"data.source": source, "market.fee_bps": fee_bps}))
    return make_searches(study, AgentStore(RunFolder(folder)))


def judge(searches: list[Search], merit: Merit = lambda each: each.valid) -> Assessment:
    return assess(backtest(searches[0].study, choose(searches, merit)))


def procedure(markets: int, scratch: Path) -> Iterator[Rate]:
    """All markets share one Ray and one Tune run. A quarter as many again have a planted signal."""
    no_edge = [
        searches_for(scratch / f"noise{n}", f"synthetic:noise?bars=2500&seed={n}", 0)
        for n in range(markets)
    ]
    planted = [
        searches_for(scratch / f"planted{n}", f"synthetic:planted?bars=5000&seed={n}", 5)
        for n in range(max(1, markets // 4))
    ]
    train([search for searches in no_edge + planted for search in searches], Launch())
    judged = [judge(searches) for searches in no_edge]
    summaries = [each.summary for each in judged]
    for verdict in ("beats", "loses"):
        given = [summary["verdict"] == verdict for summary in summaries]
        yield rate(f"`{verdict}`", "No edge", given, 0, 0.025, PROCEDURE_LUCK)
    small = [summary["spa_p_value"] < 0.05 for summary in summaries]
    yield rate("SPA below 0.05", "No edge", small, 0, 0.05, PROCEDURE_LUCK)
    for kind in ("setting", "method"):
        rankings = (each.tables["ranking"] for each in judged)
        dropped = [not each["tied_with_best"][each["kind"] == kind].all() for each in rankings]
        yield rate(f"Some equal {kind} not tied", "No edge", dropped, 0, 0.05, PROCEDURE_LUCK)
    # A chooser that sees the test must break the bound that the honest one keeps.
    leaky = [
        judge(searches, lambda each: each.tested()[1]).summary["verdict"] for searches in no_edge
    ]
    leak = rate(
        "`beats`",
        "No edge, chosen on test",
        [each == "beats" for each in leaky],
        0,
        0.025,
        PROCEDURE_LUCK,
    )
    yield leak._replace(least=leak.most + 1, most=markets)
    found = sum(judge(searches).summary["verdict"] == "beats" for searches in planted)
    yield Rate("`beats`", "Planted", found, len(planted), round(0.9 * len(planted)), len(planted))


def main() -> bool:
    """Whether any rate is out of its bounds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("quick", "procedure"), help="default: both")
    parser.add_argument("--draws", type=int, default=2_000, help="for each case of `quick`")
    parser.add_argument("--markets", type=int, default=200, help="with no edge, for `procedure`")
    given, rates = parser.parse_args(), list[Rate]()
    if given.part != "procedure":
        rates += quick(given.draws)
    if given.part != "quick":
        torch.set_num_threads(1)
        with tempfile.TemporaryDirectory() as scratch:
            rates += procedure(given.markets, Path(scratch))
    print(table(("Event", "Case", "Seen", "Allowed", ""), [each.cells() for each in rates]))
    return not all(each.met for each in rates)


if __name__ == "__main__":
    sys.exit(main())
