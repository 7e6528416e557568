"""Plotly traces and layouts as plain dicts: its validating classes take seconds to load."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.report.parts import Chart, Key, Spec

INK, GREY, RULE = "#1d2530", "#66707d", "#e6e9ed"
BLUE, ORANGE, GREEN, PURPLE = "#1f62b0", "#d9730d", "#1b9273", "#9a5fb5"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, "#c8404a", "#4fb0dc", "#8a6d3b", "#b3a51c", "#e287b8", INK)
DIVERGING = [[0, "#e59a52"], [0.5, "#f6f6f4"], [1, "#5b97d6"]]
HOLD = Key("Buy-and-hold", GREY, "dash")
DASHES = {"solid": "solid", "dash": "5px,4px", "dot": "2px,3px"}
LONGEST_LABEL = 22
MOST_POINTS = 1_500


def label(name: object) -> str:
    """A name, escaped for plotly, which reads tags and links in its labels."""
    return escape(str(name), quote=False)


def values(series: Iterable[Any]) -> list[Any]:
    """Strict JSON, at the precision that a chart can show."""
    array = np.asarray(series)
    if array.dtype.kind == "M":
        daily = (array == array.astype("datetime64[D]")).all()
        return np.datetime_as_string(array, unit="D" if daily else "s").tolist()
    return [float(f"{x:.6g}") if np.isfinite(x) else None for x in array.astype(float).tolist()]


def outline(values: np.ndarray, most: int = MOST_POINTS) -> np.ndarray:
    """Indices, in order: both ends, and the lowest and highest point of each short stretch."""
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-len(values) // (most // 2 - 1))
    stretches = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    starts = width * np.arange(len(stretches))
    ends = [0, len(values) - 1]
    return np.unique([*ends, *starts + stretches.argmin(1), *starts + stretches.argmax(1)])


def line(x: Any, y: Any, key: Key, width: float = 1.6, most: int = MOST_POINTS) -> Spec:
    """A trace through the points that were measured, thinned to `most`."""
    x, y = np.asarray(x), np.asarray(y, dtype=float)
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    kept = outline(y, most)
    return {
        "x": values(x[kept]),
        "y": values(y[kept]),
        "name": label(key.label),
        "mode": "lines" if len(kept) > 1 else "markers",
        "line": {"color": key.colour, "width": width, "dash": DASHES[key.dash]},
    }


def band(x: pd.Series, low: pd.Series, high: pd.Series, key: Key, most: int) -> Spec:
    below, above = line(x, low, key, most=most), line(x, high, key, most=most)
    return {
        "x": below["x"] + above["x"][::-1],
        "y": below["y"] + above["y"][::-1],
        "mode": "none",
        "fill": "toself",
        "fillcolor": translucent(key.colour, 0.13),
        "hoverinfo": "skip",
    }


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def rule(at: Any, key: Key, across: str = "x") -> Spec:
    """A shape: a line right across the chart, along `x` or `y`."""
    other = "y" if across == "x" else "x"
    span = {f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
    style = {"color": key.colour, "width": 1.2, "dash": DASHES[key.dash]}
    return {"type": "line", **span, f"{other}0": at, f"{other}1": at, "line": style}


def axis(title: str = "", **options: Any) -> Spec:
    return {
        "title": {"text": title, "standoff": 6, "font": {"size": 12}},
        "automargin": True,
        "gridcolor": RULE,
        "zerolinecolor": "#b9c0c9",
        **options,
    }


def log_axis(shown: Any, title: str = "", **options: Any) -> Spec:
    """A log axis with plain numbers as ticks. Left alone, plotly crowds nine into each decade."""
    positive = np.asarray(shown, dtype=float)
    positive = positive[positive > 0]
    low, high = np.log10([positive.min(), positive.max()]) if positive.size else (0, 0)
    if 0.4 < high - low < 7:
        leading = (1, 1.5, 2, 3, 5, 7) if high - low < 1 else (1, 2, 5) if high - low < 3 else (1,)
        decades = 10.0 ** np.arange(np.floor(low), high + 1)
        options["tickvals"] = values(np.outer(decades, leading).ravel())
    return axis(title, type="log", tickformat="~g", **options)


def heat(cells: pd.DataFrame, reach: float, **options: Any) -> Spec:
    """A heat map that is deepest orange at `-reach`, and deepest blue at `reach`."""
    colours = {"zmin": -reach, "zmax": reach, "colorscale": DIVERGING, "showscale": False}
    return {"type": "heatmap", "z": [values(row) for row in cells.to_numpy()], **colours, **options}


def named_axis(names: Iterable[object], title: str = "", **options: Any) -> Spec:
    """Names at 0, 1, 2 and so on. As categories, two that are shortened alike would merge."""
    ticks = [label(_shorten(str(name))) for name in names]
    marks = {"tickvals": list(range(len(ticks))), "ticktext": ticks}
    return axis(title, showgrid=False, zeroline=False, **marks, **options)


def layout(x: Spec, y: Spec, **options: Any) -> Spec:
    return {
        "xaxis": {"showgrid": False, "zeroline": False, "ticklabelstandoff": 6, **x},
        "yaxis": {"hoverformat": ".2f", "ticklabelstandoff": 4, **y},
        "margin": {"l": 52, "r": 12, "t": 6, "b": 26},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": GREY},
        "hovermode": "x unified",
        "hoverlabel": {"namelength": 40, "bgcolor": "white", "font": {"color": INK}},
        "showlegend": False,
        **options,
    }


def on_one_scale(charts: list[Chart]) -> list[Chart]:
    """The charts, given one y range that takes in their traces, their rules and zero."""
    heights = [y for chart in charts for trace in chart.traces for y in trace["y"] if y is not None]
    heights += [0, *(shape["y0"] for chart in charts for shape in chart.layout["shapes"])]
    margin = 0.05 * (max(heights) - min(heights)) or 1
    for chart in charts:
        chart.layout["yaxis"]["range"] = [min(heights) - margin, max(heights) + margin]
    return charts


def _shorten(name: str) -> str:
    half = LONGEST_LABEL // 2
    return name if len(name) <= LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"
