"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rllib_pgsl.settings import config_file

SOURCES = "A file, a folder of files, yahoo:META, sample:nasdaq or synthetic:planted."
Data = Annotated[str | None, typer.Option(metavar="SOURCE", help=SOURCES)]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Address = Annotated[str | None, typer.Option(help="A Ray cluster: HOST:PORT or auto.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]


def data_settings(changes: list[str] | None) -> dict[str, Any]:
    pairs = map(config_file.parse_assignment, changes or ())
    return {key.removeprefix("data."): value for key, value in pairs}
