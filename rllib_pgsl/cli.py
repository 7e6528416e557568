"""The `rllib-pgsl` command."""

import atexit
import gc
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rllib_pgsl import api, terminal
from rllib_pgsl.allocator import keep_freed_memory
from rllib_pgsl.errors import IncompleteRunError, InputError
from rllib_pgsl.settings import config_file, shipped
from rllib_pgsl.settings.data import DataSettings

app = typer.Typer(
    help="Does this agent work on unseen data, after costs?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_SOURCES = "A file, a folder of files, yahoo:META, sample:nasdaq or synthetic:planted."
_CONFIGS = ", ".join(shipped.shipped_names())
Data = Annotated[str | None, typer.Option(metavar="SOURCE", help=_SOURCES)]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]


@app.command()
def run(
    config: Annotated[str, typer.Argument(help=f"A YAML file, or one of: {_CONFIGS}.")] = "demo",
    data: Data = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder.")] = None,
    changes: Changes = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster: HOST:PORT or auto.")] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Take a 0.1.0 folder's code to be unchanged.")
    ] = False,
) -> None:
    """Train, choose, test and report. Run it again to resume."""
    overrides = dict(map(config_file.parse_assignment, changes or ()))
    terminal.show_run(api.run_with(config, overrides, data, out, address, trust_code=trust_code))


@app.command()
def data(
    source: Annotated[str, typer.Argument(help=_SOURCES)],
    as_json: AsJson = False,
    changes: Changes = None,
) -> None:
    """Show what is read from a source."""
    from rllib_pgsl.data.describe import describe
    from rllib_pgsl.data.load import load_assets

    settings = DataSettings.read(_data_settings(changes), "--set data")
    described = describe(load_assets(source, settings, inspect=True))
    print(json.dumps(described, indent=1)) if as_json else terminal.show_data(described["assets"])


@app.command()
def predict(
    folder: Folder,
    data: Data = None,
    as_json: AsJson = False,
    changes: Changes = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Run the code that the folder names.")
    ] = False,
) -> None:
    """Give the next position for each asset."""
    prediction = api.predict_with(folder, data, _data_settings(changes), trust_code)
    if as_json:
        print(json.dumps(prediction._asdict(), indent=1))
    else:
        terminal.show_positions(*prediction)


@app.command()
def report(folder: Folder) -> None:
    """Write a run's report.html again."""
    print(api.Result(folder).report())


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


def _data_settings(changes: list[str] | None) -> dict[str, Any]:
    pairs = map(config_file.parse_assignment, changes or ())
    return {key.removeprefix("data."): value for key, value in pairs}


def main() -> None:
    atexit.register(gc.freeze)  # Or Python spends half a second collecting torch and Ray.
    keep_freed_memory()
    try:
        app(prog_name="rllib-pgsl")
    except (InputError, IncompleteRunError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
