"""The whole report: one page that needs no network."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rllib_pgsl.evaluation.luck import describe_luck
from rllib_pgsl.report import (
    heat_map,
    influence,
    learning,
    live,
    methods,
    parts,
    positions,
    results,
    sessions,
    sweep,
    verdict,
)
from rllib_pgsl.report.run import Run

SECTIONS = (
    live.live,
    verdict.steps,
    results.equity,
    sessions.sessions,
    learning.learning_curves,
    heat_map.heat_map,
    methods.algorithms,
    positions.positions,
    influence.influence,
    results.sensitivity,
    results.folds,
    results.assets,
    sweep.settings,
    learning.shuffle_test,
)
OF_TRAINING = (
    *(learning.learning_curves, heat_map.heat_map, methods.algorithms),
    *(results.folds, sweep.settings, learning.shuffle_test),
)


def render(folder: Path, summary: dict[str, Any]) -> str:
    """The text of report.html for a run folder. A section that does not apply is left out."""
    run = Run(folder, summary)
    builders = [each for each in SECTIONS if not (run.scored and each in OF_TRAINING)]
    templates = Environment(
        loader=PackageLoader("rllib_pgsl.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return templates.get_template("page.html").render(
        manifest=run.manifest,
        summary=summary,
        subject=run.subject,
        scored=run.scored,
        headline=verdict.headline(run),
        conditions=verdict.conditions(run),
        key_figures=verdict.key_figures(run),
        gauge=verdict.gauge(run),
        learning=summary.get("learning"),
        luck=describe_luck(summary),
        remarks=[*summary["diagnoses"], *summary["notes"]],
        steps=parts.whole(summary["env_steps"]),
        seconds=parts.whole(summary["seconds"]),
        sections=[section for build in builders if (section := build(run))],
        settings=json.dumps(run.manifest["settings"], indent=2, ensure_ascii=False),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )
