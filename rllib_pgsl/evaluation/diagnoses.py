"""The figures in plain words: the reason for the verdict, and what else a reader should know."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rllib_pgsl.evaluation.significance import CONFIDENCE, FEWEST_DATES, ROUNDING, Comparison

SAME_AS_HOLDING = 0.95
RARELY_INVESTED = 0.02
SUSPECT_SHARPE, SUSPECT_SHARPE_PER_BAR = 5.0, 0.5


@dataclass(frozen=True)
class Findings:
    """NaN where a figure does not apply."""

    comparison: Comparison
    dates: int
    dates_per_year: float
    years: float
    assets: int
    ruined: list[str]
    invested: float
    """The share of bars with a position."""
    like_holding: float
    """The share of bars with holding's position."""
    fee_bps: float
    break_even_fee_bps: float
    difference_one_bar_later: float
    baseline_sharpes: dict[str, float]


def reason(found: Findings) -> str:
    """One sentence, with the figures."""
    result = found.comparison
    sharpes = f"{result.agent_sharpe:z.2f} against {result.hold_sharpe:z.2f} for buy-and-hold"
    opening = f"On unseen data, after costs, the agent's Sharpe ratio is {sharpes}"
    if found.ruined:
        return f"{opening}, but it lost everything{_where_ruined(found)}, which no ratio redeems."
    if found.dates < FEWEST_DATES:
        return f"{opening}, but a verdict needs {FEWEST_DATES} bars and the test has {found.dates}."
    if found.like_holding == 1:
        return f"{opening}, because it did nothing but hold."
    if not found.invested and result.verdict == "unclear":
        return f"{opening}, but it never traded, and staying in cash is no evidence of skill."
    side = {"beats": "is above", "loses": "is below", "unclear": "includes"}[result.verdict]
    interval = f"{result.low:+z.2f} to {result.high:+z.2f}"
    return f"{opening}, and the {CONFIDENCE:.0%} interval of the difference, {interval}, {side} 0."


def diagnoses(found: Findings) -> list[str]:
    """Gravest first."""
    return [
        *_alarms(found),
        *_behaviour(found),
        *_fragility(found),
        *_rivals(found),
        *_power(found),
    ]


def _alarms(found: Findings) -> Iterator[str]:
    result = found.comparison
    if found.ruined:
        yield f"The agent was ruined: one bar cost it all of its equity{_where_ruined(found)}."
    suspect = min(SUSPECT_SHARPE, SUSPECT_SHARPE_PER_BAR * np.sqrt(found.dates_per_year))
    if result.agent_sharpe > suspect and result.low > 0:
        yield (
            f"A Sharpe ratio of {result.agent_sharpe:.1f} is too good to take on trust: "
            "check that no data column leaks the future, and that the prices could be traded."
        )


def _behaviour(found: Findings) -> Iterator[str]:
    result = found.comparison
    if not found.invested:
        yield "The agent never trades. Its Sharpe ratio of 0 stands for cash."
    elif found.invested < RARELY_INVESTED:
        yield f"The agent almost never trades: it has a position on {found.invested:.2%} of bars."
    elif found.like_holding >= SAME_AS_HOLDING:
        yield f"This agent is buy-and-hold: they agree on {found.like_holding:.1%} of bars."
    if result.difference > ROUNDING and result.agent_sharpe < 0:
        yield "The agent is ahead of holding but behind cash: its mean net return is negative."


def _fragility(found: Findings) -> Iterator[str]:
    if not _is_active(found):
        return
    ahead = found.comparison.difference > ROUNDING
    # A lead that the test cannot tell from luck is not called an edge.
    lead = "edge" if found.comparison.verdict == "beats" else "lead over holding"
    if np.isfinite(found.break_even_fee_bps):
        fees = f"{found.break_even_fee_bps:.1f} bps a trade, and this run paid {found.fee_bps:g}"
        if ahead:
            yield f"The {lead} is gone at {fees}."
        else:
            yield f"Fees put the agent behind holding: it would draw level at {fees}."
    elif not ahead:
        yield "The agent is not ahead of holding even without fees."
    if ahead and found.difference_one_bar_later <= 0:
        yield f"The {lead} is gone with one more bar of lag."


def _rivals(found: Findings) -> Iterator[str]:
    if not _is_active(found):
        return
    best = max(found.baseline_sharpes, key=found.baseline_sharpes.__getitem__)
    if (
        best not in ("hold", "random")
        and found.baseline_sharpes[best] > found.comparison.agent_sharpe
    ):
        yield f"The {best} baseline did better, with Sharpe {found.baseline_sharpes[best]:z.2f}."


def _power(found: Findings) -> Iterator[str]:
    result = found.comparison
    if found.dates < FEWEST_DATES:
        yield "This test period is too short to detect any difference."
    elif result.verdict == "unclear" and found.like_holding < SAME_AS_HOLDING:
        missed = f"a difference in Sharpe ratio below {result.detectable:.2f}"
        if np.isnan(result.detectable):
            missed = "any but a very large difference"
        yield f"This test period is too short to detect {missed}."


def _is_active(found: Findings) -> bool:
    return found.invested > 0 and found.like_holding < SAME_AS_HOLDING and not found.ruined


def _where_ruined(found: Findings) -> str:
    if found.assets == 1:
        return ""
    more = len(found.ruined) - 3
    return f" in {', '.join(found.ruined[:3])}" + (f" and {more} more" if more > 0 else "")
