"""The commands that judge any strategy, and one run against another."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rllib_pgsl.api import judging
from rllib_pgsl.cli.options import AsJson, Changes, Data
from rllib_pgsl.settings import config_file
from rllib_pgsl.terminal.comparison import show_comparison
from rllib_pgsl.terminal.run import show_run

app = typer.Typer()

_POSITIONS = "A file of the positions decided at each close, file.py:name or a run folder."


@app.command()
def score(
    positions: Annotated[str, typer.Argument(metavar="POSITIONS", help=_POSITIONS)],
    data: Data = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder.")] = None,
    changes: Changes = None,
) -> None:
    """Give the verdict and the report for your own positions."""
    overrides = dict(map(config_file.parse_assignment, changes or ()))
    show_run(judging.score_with(positions, data, out, overrides))


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(metavar="DIR_A", help="The run that is judged.")],
    b: Annotated[Path, typer.Argument(metavar="DIR_B", help="The run that it is judged against.")],
    as_json: AsJson = False,
) -> None:
    """Test one run against another, on their common dates."""
    comparison = judging.compare(a, b)
    print(json.dumps(comparison, indent=1)) if as_json else show_comparison(comparison)
