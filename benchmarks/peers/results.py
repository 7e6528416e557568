"""Figures with their spread, checks against targets, and their Markdown."""

from statistics import median
from typing import NamedTuple


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values):
    """The median, then the range."""
    span = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return number(median(values)) + span


def ratios(above, below):
    """Repeat by repeat, since those ran closest in time."""
    return [one / other for one, other in zip(above, below, strict=True)]


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


class Check(NamedTuple):
    what: str
    measured: list
    at_least: float | None = None
    at_most: float | None = None

    def cells(self):
        value = median(self.measured)
        if self.at_most is None:
            target, met = f"at least {self.at_least:g}", value >= self.at_least
        else:
            target, met = f"at most {self.at_most:g}", value <= self.at_most
        return self.what, spread(self.measured), target, "met" if met else "**not met**"
