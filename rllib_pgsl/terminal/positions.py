"""The next positions, in the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rllib_pgsl.terminal.printing import say, show_table


def show_positions(warnings: Sequence[str], assets: Mapping[str, Mapping[str, Any]]) -> None:
    for warning in warnings:
        say(warning, style="bold")
    rows = []
    for name, each in assets.items():
        size, chances = each["position"], each["probabilities"] or {}
        position = "" if size is None else f"{size:+.3g}" if size else "0"
        listed = ", ".join(f"{level}: {chance:.0%}" for level, chance in chances.items())
        rows.append((name, each["status"], each["as_of"] or "", position, listed))
    show_table(("asset", "status", "as of", "position", "probabilities"), rows)
    for name, each in assets.items():
        if each["trained_on"] != name:
            say(f"{name}: these agents were trained on {each['trained_on']}.")
    for lag in {each["lag"] for each in assets.values()} - {None}:
        say(f"To be taken at the close {lag} bar{'s' * (lag != 1)} after that date.")
