"""What the user sees while trials run: a bar on a terminal, and a line a minute in a log."""

import time
from typing import Self

from rich import progress
from rich.console import Console

_LOG_EVERY_S = 60


class Progress:
    def __init__(self, total: int, done: int, show: bool) -> None:
        self._console = Console(stderr=True, quiet=not show, markup=False, highlight=False)
        live = self._console.is_terminal or self._console.is_jupyter
        self._bar = progress.Progress(
            progress.TextColumn(f"Training {total:,} agents"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            disable=not (show and live),
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("", total=total, completed=done)
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def advance(self, agents: float) -> None:
        self._bar.advance(self._task, agents)
        if self._bar.disable and time.monotonic() - self._logged > _LOG_EVERY_S:
            self._logged, (task,) = time.monotonic(), self._bar.tasks
            self._console.print(f"Trained {task.percentage:.0f}% of {task.total:,} agents.")

    def failed(self, trial: object, reason: str) -> None:
        """At once, though the other settings go on. The whole traceback comes at the end."""
        self._console.print(f"Stopped {trial}: {reason.splitlines()[0]}", soft_wrap=True)
