"""Which code the user has chosen to run. A run folder cannot say, as anyone may write one."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from rllib_pgsl import plugins


def note_chosen(references: Iterable[str]) -> None:
    for reference in references:
        with suppress(OSError):  # With a read-only home, `predict` asks for --trust-code.
            _note(reference).parent.mkdir(parents=True, exist_ok=True)
            _note(reference).write_text(f"{reference}\n", encoding="utf-8")


def is_trusted(reference: str) -> bool:
    """Decided without running any of it."""
    return plugins.was_given(reference) or _note(reference).exists()


def _note(reference: str) -> Path:
    """By location too, since a module's name may stand for another file in another folder."""
    key = hashlib.sha256(f"{reference}\n{plugins.location(reference)}".encode()).hexdigest()
    return user_state_path("rllib-pgsl") / "trusted" / key
