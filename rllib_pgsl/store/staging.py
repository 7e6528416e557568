"""Replaces a finished run's results all at once, so that a kill leaves the old or the new.

New files are written to a folder apart. One rename makes that `PENDING`, where readers look
first, and only then are its files moved into place.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from rllib_pgsl.errors import InputError
from rllib_pgsl.store.folder import PENDING, RunFolder


@contextmanager
def staged(folder: RunFolder) -> Iterator[RunFolder]:
    """An empty folder, whose files replace those of `folder` if nothing is raised."""
    stage = RunFolder(folder.path / f"{PENDING}.partial")
    shutil.rmtree(stage.path, ignore_errors=True)
    stage.path.mkdir()
    try:
        yield stage
    except InputError:  # After any other, its tables may show what went wrong.
        shutil.rmtree(stage.path, ignore_errors=True)
        raise
    stage.path.replace(folder.path / PENDING)
    move_into_place(folder)


def move_into_place(folder: RunFolder) -> None:
    """Finish the last replacement, if it was cut short."""
    pending = folder.path / PENDING
    for path in sorted(each for each in pending.rglob("*") if each.is_file()):
        place = folder.path / path.relative_to(pending)
        place.parent.mkdir(exist_ok=True)
        path.replace(place)
    shutil.rmtree(pending, ignore_errors=True)
