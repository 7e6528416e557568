"""The section that maps validation Sharpe over learning rate and epsilon."""

from typing import Any

import numpy as np
import pandas as pd

from rllib_pgsl.report import parts, plots
from rllib_pgsl.report.parts import Chart, Figure, Section, Spec
from rllib_pgsl.report.run import Run

MOST_LEVELS = 12
MOST_DOTS = 2_000
TITLE = "Validation Sharpe"


def heat_map(run: Run) -> Section | None:
    if not run.validated:
        return None
    tested = run.in_tested_folds("settings")
    by_setting = tested.groupby(_without_asset(tested))
    settings = by_setting[["lr", "epsilon"]].first().join(by_setting["valid_sharpe"].mean())
    settings = settings.assign(diverged=by_setting["status"].agg(set) == {"diverged"})
    settings = settings.dropna(subset=["lr", "epsilon"])
    levels = settings[["lr", "epsilon"]].nunique()
    if levels.min() < 2:
        return None
    over = "folds and assets" if run.per_asset else "folds"
    caption = f"The mean over {over}. Blue is above zero and orange below."
    if levels.max() > MOST_LEVELS:
        chart = _dots(settings.dropna(subset="valid_sharpe").head(MOST_DOTS))
        caption += f" The first {MOST_DOTS:,} settings." * (len(settings) > MOST_DOTS)
    else:
        chart = _grid(settings)
        if settings.duplicated(["lr", "epsilon"]).any():
            caption += " Where other settings vary too, a cell shows the best of them."
    return Section(
        "Learning rate and epsilon",
        "A broad region of good settings is more credible than one good cell among poor ones.",
        [Figure([chart], caption=caption)],
    )


def _without_asset(settings: pd.DataFrame) -> pd.Series:
    """Each row's setting, by the name that the agents of all its assets share."""
    names = (
        name.replace(f"asset={asset}", "").strip()
        for name, asset in zip(settings["setting"], settings["asset"], strict=True)
    )
    return pd.Series(names, settings.index)


def _grid(settings: pd.DataFrame) -> Chart:
    cells = settings.groupby(["epsilon", "lr"])
    sharpes, diverged = cells["valid_sharpe"].max().unstack(), cells["diverged"].all().unstack()
    blank = np.where(diverged.eq(True), "diverged", "")
    words = sharpes.map(parts.number).where(sharpes.notna(), blank)
    trace = plots.heat(sharpes, _reach(sharpes), xgap=2, ygap=2, hoverinfo="skip")
    font = {"color": plots.INK, "size": 12 if words.shape[1] <= 6 else 9}
    notes = [
        {"x": column, "y": row, "text": word, "showarrow": False, "font": font}
        for (row, column), word in np.ndenumerate(words.to_numpy())
    ]
    x = plots.named_axis(map(_level, sharpes.columns), "Learning rate", ticks="")
    y = plots.named_axis(map(_level, sharpes.index), "Epsilon", ticks="")
    return Chart(TITLE, [trace], plots.layout(x, y, annotations=notes), 60 + 44 * len(sharpes))


def _dots(settings: pd.DataFrame) -> Chart:
    """A dot for each setting, since a search tries too many distinct values for a grid."""
    trace: Spec = {
        "x": plots.values(pd.to_numeric(settings["lr"], errors="coerce")),
        "y": plots.values(pd.to_numeric(settings["epsilon"], errors="coerce")),
        "text": [plots.label(name) for name in settings.index],
        "mode": "markers",
        "marker": {
            "color": plots.values(settings["valid_sharpe"]),
            "colorscale": plots.DIVERGING,
            "cmin": -_reach(settings["valid_sharpe"]),
            "cmax": _reach(settings["valid_sharpe"]),
            "size": 9,
            "line": {"color": plots.GREY, "width": 0.5},
            "colorbar": {"thickness": 10, "outlinewidth": 0},
        },
        "hovertemplate": "%{text}: %{marker.color:.2f}<extra></extra>",
    }
    x = plots.log_axis(trace["x"], "Learning rate")
    return Chart(TITLE, [trace], plots.layout(x, plots.axis("Epsilon"), hovermode="closest"), 340)


def _reach(sharpes: pd.Series | pd.DataFrame) -> float:
    """The Sharpe ratio of the deepest colour: at least 1, so that noise stays pale."""
    return float(np.nanmax(np.abs(sharpes.to_numpy()), initial=1))


def _level(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.3g}"
