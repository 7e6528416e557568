"""The commands for daily use of a finished run."""

import json
import sys
from typing import Annotated

import typer

from rllib_pgsl.api.daily import predict_with, update_with
from rllib_pgsl.api.result import Result
from rllib_pgsl.cli.options import Address, AsJson, Changes, Data, Folder, data_settings
from rllib_pgsl.errors import InputError
from rllib_pgsl.terminal.positions import show_positions, write_positions
from rllib_pgsl.terminal.update import show_update

app = typer.Typer()

TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run the code that the folder names.")
]


@app.command()
def predict(
    folder: Folder,
    data: Data = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    changes: Changes = None,
    trust_code: TrustCode = False,
) -> None:
    """Give each asset's next weight, and the trade that leads to it."""
    if as_json and as_csv:
        raise InputError("Give --json or --csv, and not both.")
    prediction = predict_with(folder, data, data_settings(changes), trust_code)
    warnings = list(map(str, prediction.warnings))
    if as_json:
        print(json.dumps({"warnings": warnings, "assets": prediction.assets}, indent=1))
    elif as_csv:
        sys.stderr.writelines(f"{warning}\n" for warning in warnings)
        write_positions(prediction.table())
    else:
        show_positions(warnings, prediction.assets)


@app.command()
def update(
    folder: Folder,
    data: Data = None,
    changes: Changes = None,
    address: Address = None,
    trust_code: TrustCode = False,
) -> None:
    """Take in new bars, extend the test, and retrain if a new fold is due."""
    outcome = update_with(folder, data, data_settings(changes), address, trust_code)
    show_update(outcome.sentence, outcome.notes, Result(folder))
