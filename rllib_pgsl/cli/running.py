"""The commands that set up and run a study."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rllib_pgsl.api.result import Result
from rllib_pgsl.api.running import run_with
from rllib_pgsl.cli.options import SOURCES, Address, AsJson, Changes, Data, Folder, data_settings
from rllib_pgsl.settings import config_file, shipped
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.terminal.data import show_data
from rllib_pgsl.terminal.run import show_run

app = typer.Typer()

_CONFIGS = ", ".join(shipped.shipped_names())


@app.command()
def run(
    config: Annotated[str, typer.Argument(help=f"A YAML file, or one of: {_CONFIGS}.")] = "demo",
    data: Data = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder.")] = None,
    changes: Changes = None,
    address: Address = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Take a 0.1.0 folder's code to be unchanged.")
    ] = False,
) -> None:
    """Train, choose, test and report. Run it again to resume."""
    overrides = dict(map(config_file.parse_assignment, changes or ()))
    show_run(run_with(config, overrides, data, out, address, trust_code=trust_code))


@app.command()
def data(
    source: Annotated[str, typer.Argument(help=SOURCES)],
    as_json: AsJson = False,
    changes: Changes = None,
) -> None:
    """Show what is read from a source."""
    from rllib_pgsl.data.describe import describe
    from rllib_pgsl.data.load import load_assets

    settings = DataSettings.read(data_settings(changes), "--set data")
    described = describe(load_assets(source, settings, inspect=True))
    print(json.dumps(described, indent=1)) if as_json else show_data(described["assets"])


@app.command()
def report(folder: Folder) -> None:
    """Write a run's report.html again."""
    print(Result(folder).report())


@app.command()
def init(name: Annotated[str, typer.Argument(help=f"One of: {_CONFIGS}.")] = "demo") -> None:
    """Copy a shipped config to this folder, to edit. `cluster` copies the cluster files."""
    print(f"Wrote {shipped.copy_shipped(name)}")


@app.command()
def setup_builtins(
    python: Annotated[str | None, typer.Option(help="A Python 3.11, if this is not one.")] = None,
) -> None:
    """Install Ray 2.7.2, for its PG and A2C, in the user's cache folder."""
    from rllib_pgsl.rllib.built_in.environment import set_up

    print(f"Ray 2.7.2 is ready in {set_up(python)}")
