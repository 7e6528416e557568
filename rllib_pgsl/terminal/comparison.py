"""One run against another, in the terminal."""

from collections.abc import Mapping
from typing import Any

from rllib_pgsl.terminal.printing import say


def show_comparison(comparison: Mapping[str, Any]) -> None:
    say(f"Verdict: {comparison['verdict']}. {comparison['reason']}", style="bold")
    if comparison["verdict"] == "unclear" and (least := comparison["detectable_difference"]):
        say(f"- These dates are too few to detect a difference in Sharpe ratio below {least:.2f}.")
    for note in comparison["notes"]:
        say(f"- {note}")
