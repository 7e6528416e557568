"""An update, in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rllib_pgsl.terminal.printing import say

if TYPE_CHECKING:
    from rllib_pgsl.api.result import Result


def show_update(done: str, notes: Sequence[str], result: "Result") -> None:
    say(done)
    for note in dict.fromkeys((*notes, *result.summary["notes"])):
        say(f"- {note}")
    say(f"Verdict: {result.verdict}. {result.summary['reason']}", style="bold")
    if live := result.summary.get("live"):
        say(live["sentence"])
    say(f"Report: {result.path / 'report.html'}")
