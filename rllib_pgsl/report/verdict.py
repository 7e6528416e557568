"""The top of the page: the answer, and how sure it is."""

from rllib_pgsl.report import parts
from rllib_pgsl.report.parts import Fact
from rllib_pgsl.report.run import Run

OUTCOMES = {"beats": "beats", "loses": "loses to", "unclear": "is not shown to beat"}


def headline(run: Run) -> str:
    return f"The agent {OUTCOMES[run.summary['verdict']]} {run.benchmark}"


def gauge(run: Run) -> list[float]:
    """The interval's low end, estimate and high end, in percent of a scale centred on zero."""
    low, high = run.summary["interval"]
    if low is None or low == high:
        return []
    scale = 45 / max(abs(low), abs(high))
    return [round(50 + scale * x, 1) for x in (low, run.summary["difference"], high)]


def key_figures(run: Run) -> list[Fact]:
    summary, dates = run.summary, run.table("portfolio")["date"]
    low, high = summary["interval"]
    interval = f"{parts.signed(low)} to {parts.signed(high)} (95%)"
    span = f"{dates.iloc[0]:%b %Y} to {dates.iloc[-1]:%b %Y}"
    return [
        Fact("Agent", parts.number(summary["test_sharpe"]), "Sharpe ratio"),
        Fact("Benchmark", parts.number(summary["benchmark_sharpe"]), "Sharpe ratio"),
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
