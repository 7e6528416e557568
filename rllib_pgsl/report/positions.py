"""The section on what the agent held."""

import numpy as np
import pandas as pd

from rllib_pgsl.report import parts, plots
from rllib_pgsl.report.parts import Chart, Figure, Key, Section
from rllib_pgsl.report.plots import axis, layout
from rllib_pgsl.report.run import Run

MOST_STRETCHES = 120
MOST_ASSETS = 30
LONG, SHORT = Key("Long", "#5b97d6"), Key("Short", "#e59a52")


def positions(run: Run) -> Section | None:
    agent = run.table("strategies").iloc[0]
    if not agent["long"] + agent["short"]:
        return None
    calendar = run.table("portfolio")["date"].to_numpy()
    width = -(-len(calendar) // MOST_STRETCHES)
    returns, starts = run.table("returns"), calendar[::width]
    stretch = starts[np.searchsorted(starts, returns["date"].to_numpy(), side="right") - 1]
    caption = f"Each step is the mean of {parts.counted(width, 'bar')}."
    figures = [Figure([_exposure(returns["position"], stretch)], [LONG, SHORT], caption)]
    if len(run.table("assets")) > 1:
        figures.append(_by_asset(returns, stretch))
    long, short, flat = agent["long"], agent["short"], 1 - agent["long"] - agent["short"]
    return Section(
        "Positions",
        f"The agent was long on {long:.0%} of bars, short on {short:.0%} and flat on {flat:z.0%}.",
        figures,
    )


def _exposure(position: pd.Series, stretch: np.ndarray) -> Chart:
    traces = []
    for key, side in ((LONG, position.clip(lower=0)), (SHORT, position.clip(upper=0))):
        mean = side.groupby(stretch).mean()
        style = {"fill": "tozeroy", "fillcolor": key.colour}
        edge = {"shape": "hvh", "width": 0, "color": key.colour}
        traces.append(plots.line(mean.index, mean, key) | style | {"line": edge})
    y = axis(tickformat=".0%", hoverformat=".0%", range=[-1.05, 1.05])
    return Chart("Share of equity held", traces, layout(axis(type="date"), y), height=200)


def _by_asset(returns: pd.DataFrame, stretch: np.ndarray) -> Figure:
    means = returns["position"].groupby([returns["asset"], stretch]).mean().unstack()
    shown = means.head(MOST_ASSETS).sort_index(axis="columns")
    hover = "%{x}: %{z:.0%}<extra></extra>"
    trace = plots.heat(shown, 1, x=plots.values(shown.columns), ygap=1, hovertemplate=hover)
    y = plots.named_axis(shown.index, autorange="reversed", ticks="")
    frame = layout(axis(type="date", ticks=""), y, hovermode="closest")
    caption = f"The first {len(shown)} of {len(means):,} assets." * (len(means) > len(shown))
    return Figure([Chart("By asset", [trace], frame, 40 + 18 * len(shown))], caption=caption)
