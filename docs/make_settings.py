"""Writes settings.md from the schema: `python -m docs.make_settings`. A test checks it."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from rllib_pgsl.settings.experiment import SECTIONS, Settings
from rllib_pgsl.settings.training import READ_BY, Training

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

A config is a YAML file. `rllib-pgsl init demo` copies one to edit. `--set key=value` changes a
setting, and in Python each is a keyword of `rllib_pgsl.run`. With no config named, a run starts
from `demo`, which has a grid and a few values of its own.

- `market: {fee_bps: 10}` and `market.fee_bps: 10` mean the same.
- Paths in a file start from that file's folder. Paths on the command line start from yours.
- An override pins its setting: `--set lr=0.01` also takes `lr` out of the config's grid and
  search. It is refused if a variant sets it.
- `--set grid.lr=[0.01,0.1]` changes one axis, and `--set grid=` clears them all.
- An unknown name is refused, and so is changing an option that the method does not read.
"""
TRAINING = """\
These are also the keywords of `PGSLConfig.training()`. There the defaults are RLlib's kind: one
seed, `gamma` 0.99, no limit on `updates`, and off the batched market one update an iteration.
"""


def _rows(model, names, prefix=""):
    yield from ("| Setting | Default | Meaning |", "|---|---|---|")
    for name in names:
        field = model.model_fields[name]
        notes = [" ".join((field.description or Training.model_fields[name].description).split())]
        if get_origin(field.annotation) is Literal:
            notes.append(f"One of {_listed(get_args(field.annotation))}.")
        if not prefix and name in READ_BY:
            readers = READ_BY[name]
            notes.append(f"For {_listed(readers)}." if len(readers) < 6 else _not_for(readers))
        default = json.dumps(field.default).strip('"')
        shown = "" if default in ("null", "", "[]", "{}") else f"`{default}`"
        yield f"| `{prefix}{name}` | {shown} | {' '.join(notes)} |"


def _listed(values):
    return ", ".join(f"`{value}`" for value in values)


def _not_for(readers):
    methods = get_args(Training.model_fields["method"].annotation)
    return f"Not for {_listed(method for method in methods if method not in readers)}."


def page():
    own = [
        name for name in Settings.model_fields if name not in (*Training.model_fields, *SECTIONS)
    ]
    lines = [INTRODUCTION, "## Training\n", TRAINING, *_rows(Settings, Training.model_fields)]
    lines += ["\n## The sweep\n", *_rows(Settings, own)]
    for section in SECTIONS:
        model = Settings.model_fields[section].annotation
        lines += [f"\n## `{section}`\n", *_rows(model, model.model_fields, f"{section}.")]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
