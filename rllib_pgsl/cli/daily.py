"""The commands for daily use of a finished run."""

import json
from typing import Annotated

import typer

from rllib_pgsl.api.daily import predict_with
from rllib_pgsl.cli.options import AsJson, Changes, Data, Folder, data_settings
from rllib_pgsl.terminal.positions import show_positions

app = typer.Typer()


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
    prediction = predict_with(folder, data, data_settings(changes), trust_code)
    if as_json:
        print(json.dumps(prediction._asdict(), indent=1))
    else:
        show_positions(*prediction)
