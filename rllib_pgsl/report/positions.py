"""The section on what the agent held."""

import numpy as np
import pandas as pd

from rllib_pgsl.report import parts, plots
from rllib_pgsl.report.parts import Chart, Figure, Key, Section, Spec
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
    gross, net = returns["position"].abs().mean(), returns["position"].mean()
    return Section(
        "Positions",
        f"The {run.subject} was long on {long:.0%} of bars, short on {short:.0%} and flat on "
        f"{flat:z.0%}. Its mean position was {gross:.0%} of equity gross, and {net:z.0%} net.",
        figures,
    )


def _exposure(position: pd.Series, stretch: np.ndarray) -> Chart:
    traces: list[Spec] = []
    for key, side in ((LONG, position.clip(lower=0)), (SHORT, position.clip(upper=0))):
        mean = side.groupby(stretch).mean()
        style = {"fill": "tozeroy", "fillcolor": key.colour}
        edge = {"shape": "hvh", "width": 0, "color": key.colour}
        traces.append(plots.line(mean.index, mean, key) | style | {"line": edge})
    reach = 1.05 * np.abs([trace["y"] for trace in traces]).max()
    y = axis(tickformat="~%", hoverformat=".1%", range=[-reach, reach])
    return Chart("Share of equity held", traces, layout(axis(type="date"), y), height=200)


def _by_asset(returns: pd.DataFrame, stretch: np.ndarray) -> Figure:
    means = returns["position"].groupby([returns["asset"], stretch]).mean().unstack()
    shown = means.head(MOST_ASSETS).sort_index(axis="columns")
    # Sizing gives a calm asset many times the position of a wild one, so each has its own scale.
    large = returns["position"].abs().replace(0, np.nan).groupby(returns["asset"]).quantile(0.9)
    trace = plots.heat(shown.div(large[shown.index].fillna(1), axis="index"), 1, ygap=1) | {
        "x": plots.values(shown.columns),
        "customdata": [plots.values(row) for row in shown.to_numpy().round(2)],
        "hovertemplate": "%{x}: %{customdata:.0%}<extra></extra>",
    }
    y = plots.named_axis(shown.index, autorange="reversed", ticks="")
    frame = layout(axis(type="date", ticks=""), y, hovermode="closest")
    caption = "Colour is relative to each asset's own large positions."
    caption += f" The first {len(shown)} of {len(means):,} assets." * (len(means) > len(shown))
    return Figure([Chart("By asset", [trace], frame, 40 + 18 * len(shown))], caption=caption)
