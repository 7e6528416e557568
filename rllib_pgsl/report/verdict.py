"""The top of the page: the answer, and how sure it is."""

from dataclasses import dataclass

from rllib_pgsl.report import parts
from rllib_pgsl.report.parts import Fact
from rllib_pgsl.report.run import Run

HEADLINES = {
    "beats": "The agent beats buy-and-hold",
    "loses": "The agent loses to buy-and-hold",
    "unclear": "The agent is not shown to beat buy-and-hold",
}


@dataclass(frozen=True)
class Gauge:
    """The interval on a scale with zero in the middle, in percent of its width."""

    low: float
    estimate: float
    high: float


def gauge(run: Run) -> Gauge | None:
    low, high = run.summary["interval"]
    if low is None or low == high:
        return None
    scale = 45 / max(abs(low), abs(high))
    return Gauge(*(round(50 + scale * x, 1) for x in (low, run.summary["difference"], high)))


def key_figures(run: Run) -> list[Fact]:
    summary, dates = run.summary, run.table("portfolio")["date"]
    low, high = summary["interval"]
    interval = f"{parts.signed(low)} to {parts.signed(high)} (95%)"
    span = f"{dates.iloc[0]:%b %Y} to {dates.iloc[-1]:%b %Y}"
    return [
        Fact("Agent", parts.number(summary["test_sharpe"]), "Sharpe ratio"),
        Fact("Buy-and-hold", parts.number(summary["hold_sharpe"]), "Sharpe ratio"),
        Fact("Difference", parts.signed(summary["difference"]), interval * (low is not None)),
        Fact("Unseen bars", parts.whole(summary["test_bars"]), span),
    ]


def conditions(run: Run) -> list[str]:
    """What was traded and on which terms, in a few words each."""
    settings, names = run.manifest["settings"], list(run.manifest["data"]["assets"])
    return [
        ", ".join(names) if len(names) <= 3 else parts.counted(len(names), "asset"),
        f"fee {settings['market']['fee_bps']:g} bps",
        f"lag {parts.counted(settings['market']['lag'], 'bar')}",
        parts.counted(len(run.tested), "fold"),
        parts.counted(settings["seeds"], "seed"),
    ]
