"""The figures in plain words: the reason for the verdict, and what else a reader should know."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.evaluation.significance import CONFIDENCE, FEWEST_DATES, ROUNDING, Comparison

SAME_POSITIONS = 0.95
RARELY_INVESTED = 0.02
SUSPECT_SHARPE, SUSPECT_SHARPE_PER_BAR = 5.0, 0.5

Tables = dict[str, pd.DataFrame]


def reason(evidence: Evidence, result: Comparison, tables: Tables) -> str:
    """One sentence that explains the verdict, with the figures."""
    agent, benchmark = evidence.positions["agent"], evidence.benchmark
    opening = (
        f"On unseen data, after costs, the agent's Sharpe ratio is {result.agent_sharpe:z.2f} "
        f"against {result.benchmark_sharpe:z.2f} for {benchmark.label}"
    )
    if tables["assets"]["ruined"].any():
        return f"{opening}, but it lost everything{_where_ruined(tables)}, which no ratio redeems."
    if (dates := len(benchmark.returns)) < FEWEST_DATES:
        return f"{opening}, but a verdict needs {FEWEST_DATES} bars and the test has {dates}."
    if np.all(agent == benchmark.positions):
        return f"{opening}, because it did nothing but hold."
    if not agent.any() and result.verdict == "unclear":
        return f"{opening}, but it never traded, and staying in cash is no evidence of skill."
    side = {"beats": "is above", "loses": "is below", "unclear": "includes"}[result.verdict]
    interval = f"{result.low:+z.2f} to {result.high:+z.2f}"
    return f"{opening}, and the {CONFIDENCE:.0%} interval of the difference, {interval}, {side} 0."


def diagnoses(
    evidence: Evidence, result: Comparison, tables: Tables, break_even: float
) -> Iterator[str]:
    """A sentence for each thing that a reader should know, gravest first."""
    agent, benchmark = evidence.positions["agent"], evidence.benchmark
    if ruined := tables["assets"]["ruined"].any():
        yield f"The agent was ruined: one bar cost it all of its equity{_where_ruined(tables)}."
    per_bar = SUSPECT_SHARPE_PER_BAR * np.sqrt(evidence.ledger.panel.dates_per_year)
    if result.agent_sharpe > min(SUSPECT_SHARPE, per_bar) and result.low > 0:
        yield (
            f"A Sharpe ratio of {result.agent_sharpe:.1f} is too good to take on trust: "
            "check that no data column leaks the future, and that the prices could be traded."
        )
    invested, alike = np.mean(agent != 0), np.mean(agent == benchmark.positions)
    if not invested:
        yield "The agent never trades. Its Sharpe ratio of 0 stands for cash."
    elif invested < RARELY_INVESTED:
        yield f"The agent almost never trades: it has a position on {invested:.2%} of bars."
    elif alike >= SAME_POSITIONS:
        yield f"This agent is {benchmark.label}: they agree on {alike:.1%} of bars."
    if result.difference > ROUNDING and result.agent_sharpe < 0:
        yield f"The agent is ahead of {benchmark.label} but behind cash: on average it loses money."
    if invested and alike < SAME_POSITIONS and not ruined:
        yield from _fragility(result, tables["sensitivity"], break_even, benchmark.label)
        sharpes = tables["strategies"].set_index("strategy")["sharpe"]
        if (best := sharpes.idxmax()) not in ("agent", "random", benchmark.name):
            yield f"The {best} baseline did better, with Sharpe {sharpes[best]:z.2f}."
    if len(benchmark.returns) < FEWEST_DATES:
        yield "This test period is too short to detect any difference."
    elif result.verdict == "unclear" and alike < SAME_POSITIONS:
        missed = f"a difference in Sharpe ratio below {result.detectable:.2f}"
        if np.isnan(result.detectable):
            missed = "any but a very large difference"
        yield f"This test period is too short to detect {missed}."


def _fragility(
    result: Comparison, sensitivity: pd.DataFrame, break_even: float, label: str
) -> Iterator[str]:
    ahead, later = result.difference > ROUNDING, sensitivity.query("extra_lag == 1").iloc[0]
    # A lead that the test cannot tell from luck is not called an edge.
    lead = "edge" if result.verdict == "beats" else f"lead over {label}"
    if np.isfinite(break_even):
        fees = f"{break_even:.1f} bps a trade, and this run paid {later['fee_bps']:g}"
        if ahead:
            yield f"The {lead} is gone at {fees}."
        else:
            yield f"Fees put the agent behind {label}: it would draw level at {fees}."
    elif not ahead:
        yield f"The agent is not ahead of {label} even without fees."
    if ahead and later["difference"] <= 0:
        yield f"The {lead} is gone with one more bar of lag."


def _where_ruined(tables: Tables) -> str:
    names = tables["assets"].query("ruined")["asset"].tolist()
    more = f" and {len(names) - 3} more" * (len(names) > 3)
    return f" in {', '.join(names[:3])}{more}" * (len(tables["assets"]) > 1)
