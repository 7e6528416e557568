"""The section on the bars that came after the run was made."""

import numpy as np

from rllib_pgsl.report import parts, plots
from rllib_pgsl.report.parts import Chart, Fact, Figure, Key, Section
from rllib_pgsl.report.run import Run


def live(run: Run) -> Section | None:
    record = run.summary.get("live")
    if not record or not record["bars"]:
        return None
    recent = run.table("portfolio").tail(record["bars"])
    dates = np.append(np.datetime64(record["since"]), recent["date"].to_numpy())
    keys = {
        "benchmark": Key(f"Benchmark: {run.benchmark}", plots.GREY, "dash"),
        "agent": Key("Agent", plots.BLUE),
    }
    traces = [
        plots.line(dates, np.append(0, np.cumprod(1 + recent[name]) - 1), key)
        for name, key in keys.items()
    ]
    frame = plots.layout(plots.axis(type="date"), plots.axis(tickformat=".1%", hoverformat=".2%"))
    facts = [
        Fact(label, write(record[name]), f"Against {write(record[f'benchmark_{name}'])}")
        for label, name, write in (
            ("Return", "return", parts.percent),
            ("Sharpe", "sharpe", parts.number),
        )
        if record[name] is not None
    ]
    return Section(
        "Live record",
        f"The {parts.counted(record['bars'], 'bar')} after {record['since']}, which the run did "
        "not have when its settings were fixed. The verdict above includes them.",
        [Figure([Chart("Return after costs", traces, frame)], list(keys.values())[::-1])],
        facts=facts,
    )
