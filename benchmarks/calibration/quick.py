"""The statistics alone, on simulated returns and positions."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from benchmarks.calibration.rates import Rate, rate
from rllib_pgsl.data.synthetic import SIGMA, noise
from rllib_pgsl.evaluation.ranking import spa_p_value, tie_p_values
from rllib_pgsl.evaluation.significance import (
    FEWEST_DATES_FOR_POWER,
    TILT_ALLOWANCE,
    compare_sharpe,
)

YEAR = 252
BARS = (100, 500, 2_500)
WARM_UP = 500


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
    yield from spa_rates(draws // 2)
    yield from tie_rates(draws)
