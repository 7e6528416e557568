"""The record on the bars that came after a run was made, on which nobody could have tuned it."""

from typing import Any

import numpy as np

from rllib_pgsl.data.asset import iso_date
from rllib_pgsl.evaluation.evidence import Evidence
from rllib_pgsl.evaluation.significance import FEWEST_DATES, compare_sharpe
from rllib_pgsl.evaluation.tables import Account

FEWEST_FOR_SHARPE = 20


def live_record(evidence: Evidence, since: str, made: str | None) -> dict[str, Any]:
    """Figures of the returns dated after `since`, as strict JSON, and a `sentence`.

    Args:
        since: The last date of the data on which the run was first made.
        made: The day on which it was made, if that is known.
    """
    panel, benchmark = evidence.ledger.panel, evidence.benchmark
    account, live = (
        Account(evidence.ledger, evidence.positions["agent"]),
        panel.calendar > np.datetime64(since),
    )
    dates, pair = panel.calendar[live], np.array([account.portfolio, benchmark.returns])[:, live]
    own, other = (np.prod(1 + pair, axis=1) - 1).tolist()
    record: dict[str, Any] = {
        "since": since,
        "last_date": iso_date(dates[-1]) if len(dates) else None,
        "bars": len(dates),
        "bars_before_made": None if made is None else int((dates < np.datetime64(made)).sum()),
        "return": own,
        "benchmark_return": other,
        **dict.fromkeys(("sharpe", "benchmark_sharpe", "difference", "interval")),
        "verdict": "unclear",
    }
    if len(dates) >= FEWEST_FOR_SHARPE:
        result = compare_sharpe(pair[0], pair[1], panel.dates_per_year, evidence.allowance)
        record |= {
            "sharpe": result.agent_sharpe,
            "benchmark_sharpe": result.benchmark_sharpe,
            "difference": result.difference,
            "interval": None if np.isnan(result.low) else [result.low, result.high],
            "verdict": result.after_ruin(account.ruined).verdict,
        }
    return record | {"sentence": _sentence(record, benchmark.label)}


def _sentence(record: dict[str, Any], benchmark: str) -> str:
    bars, start = record["bars"], f"Live record, after {record['since']}:"
    if not bars:
        return f"{start} no position has earned a return yet."
    text = (
        f"{start} in {bars:,} bar{'s' * (bars != 1)} the agent returned {record['return']:+z.2%} "
        f"against {record['benchmark_return']:+z.2%} for {benchmark}"
    )
    if record["sharpe"] is not None:
        text += f", with Sharpe {record['sharpe']:z.2f} against {record['benchmark_sharpe']:z.2f}"
    if record["interval"]:
        text += ". The 95% interval of the difference is {:+z.2f} to {:+z.2f}".format(
            *record["interval"]
        )
        text += f", so this record's own verdict is '{record['verdict']}'."
    else:
        text += f". It takes {FEWEST_DATES} bars to judge."
    if early := record["bars_before_made"]:
        share = "These bars" if early == bars else f"The first {early:,} of them"
        text += f" {share} had passed when the run was made, and count only if nobody had looked."
    return text
