"""The section on overnight and intraday returns."""

import pandas as pd

from rllib_pgsl.report import parts
from rllib_pgsl.report.parts import Section
from rllib_pgsl.report.run import Run

TITLE = "Overnight and intraday"


def sessions(run: Run) -> Section | None:
    if run.settings["market"].get("flat_overnight"):
        return Section(
            TITLE,
            "Nothing was held overnight. Every strategy, buy-and-hold too, closed at each "
            "session's last bar, reopened at the next one's first, and paid for both trades.",
        )
    table = run.table("sessions")
    if table.empty:
        return None
    names = {"agent": run.subject.capitalize(), "hold": "Buy-and-hold"}
    shown = table[table["strategy"].isin(names)]
    nights = shown[shown["session"] == "overnight"].set_index("strategy")
    made = [
        f"{parts.percent(share)} of {whose} variance"
        for name, whose in (("agent", f"the {run.subject}'s"), ("hold", "buy-and-hold's"))
        if pd.notna(share := nights.at[name, "variance_share"])  # NaN if it never traded.
    ]
    bars = parts.counted(int(nights.at["agent", "bars"]), "overnight bar")
    lead = (
        f"Of the test's {run.summary['test_bars']:,} bars, {bars} made "
        f"{' and '.join(made) or 'no return'}. To hold nothing then, set market.flat_overnight."
    )
    columns: parts.Columns = {
        "part": ("Strategy and bars", parts.text),
        "bars": ("Bars", parts.whole),
        "net_return": ("Sum of returns", lambda value: parts.number(value, "z,.2%")),
        "return_share": ("Share of return", parts.percent),
        "variance_share": ("Share of variance", parts.percent),
    }
    rows = shown.assign(part=[f"{names[a]}, {b}" for a, b in shown[["strategy", "session"]].values])
    caption = "An overnight bar runs from one session's last price to the next one's first."
    return Section(TITLE, lead, tables=[parts.tabulate(rows, columns, "sessions", caption)])
