"""Sections on what the chosen strategy earned out of sample."""

import numpy as np
import pandas as pd

from rllib_pgsl.evaluation.metrics import drawdown, log_equity
from rllib_pgsl.report import parts, plots
from rllib_pgsl.report.parts import Chart, Columns, Figure, Key, Section, tabulate
from rllib_pgsl.report.plots import MOST_POINTS, axis, layout, line
from rllib_pgsl.report.run import Run

BENCHMARK = Key("Benchmark", plots.GREY, "dash")
BASELINES = {
    "hold": Key(plots.HOLD.label, plots.INK),
    "sized_hold": Key("Holding with sizing", "#8a6d3b"),
    "equal_risk": Key("Equal risk", "#c9bd55"),
    "prior": Key("Prior", plots.PURPLE),
    "momentum": Key("Momentum", "#e3a566"),
    "linear": Key("Linear model", "#6cbba6"),
    "random": Key("Random", "#b4bbc4"),
}
WIDTHS = {"agent": 2.0, "hold": 1.4, "benchmark": 1.4}
PERFORMANCE: Columns = {
    "sharpe": ("Sharpe", parts.number),
    "benchmark_sharpe": ("Benchmark's Sharpe", parts.number),
    "sortino": ("Sortino", parts.number),
    "cagr": ("CAGR", parts.percent),
    "max_drawdown": ("Drawdown", parts.percent),
    "turnover": ("Turnover", lambda times: parts.number(times, ",.1f")),
    "alpha": ("Alpha", parts.percent),
    "beta": ("Beta", parts.number),
}
LARGEST_LOG = 600  # A million bars can compound past the range of a float.


def equity(run: Run) -> Section:
    portfolio, strategies = run.table("portfolio"), run.table("strategies")
    keys = {"agent": _own_key(run)} | {
        name: key for name, key in BASELINES.items() if name in portfolio
    }
    caption = (
        "Turnover is equity traded in a year. Alpha (yearly) and beta are against buy-and-hold. "
        f"Random is the median of {run.summary['random_draws']} traders who take the "
        f"{run.subject}'s levels at other times."
    )
    benchmark = run.summary["benchmark"]
    if benchmark not in keys:
        benchmark, keys["benchmark"] = "benchmark", Key(f"Benchmark: {run.benchmark}", "#c8404a")
        caption += " The benchmark alone pays no costs."
    columns: Columns = {"strategy": ("Strategy", lambda name: keys[name].label), **PERFORMANCE}
    del columns["benchmark_sharpe"]
    # Cash never falls, so it is no yardstick for a drawdown.
    rival = "hold" if run.benchmark == "cash" else benchmark
    thinned = "Lines are thinned, keeping their highs and lows." * (len(portfolio) > MOST_POINTS)
    return Section(
        "Equity and drawdown",
        "Test periods only, end to end. " * (not run.scored)
        + "All strategies pay the same costs, and returns are in excess of cash.",
        [
            Figure([_growth(portfolio, keys)], list(keys.values())),
            Figure(
                [_drawdowns(portfolio, {name: keys[name] for name in (rival, "agent")})],
                caption=thinned,
            ),
        ],
        [tabulate(strategies, columns, "strategies", caption)],
    )


def sensitivity(run: Run) -> Section | None:
    if not run.table("strategies")["turnover"].iloc[0]:
        return None
    table = run.table("sensitivity")
    fees, lags = table[table["varied"] == "fee"], table[table["varied"] == "lag"]
    lag = run.settings["market"]["lag"]
    paid, this_run = float(lags["fee_bps"].iloc[0]), Key("This run", plots.ORANGE, "dot")
    varied = len(set(run.table("assets").get("fee_bps", []))) > 1
    fee = "Mean fee (bps), with all scaled alike" if varied else "Fee (bps of each trade)"
    views = [
        ("Sharpe ratio by fee", fees, fees["fee_bps"], fee, paid),
        ("Sharpe ratio by lag", lags, lag + lags["extra_lag"], "Bars from decision to fill", lag),
    ]
    charts = [
        Chart(
            title,
            [
                line(x, rows["benchmark_sharpe"], BENCHMARK),
                line(x, rows["sharpe"], _own_key(run)) | {"mode": "lines+markers"},
            ],
            layout(axis(unit), axis(), shapes=[plots.rule(actual, this_run, across="y")]),
        )
        for title, rows, x, unit, actual in views
    ]
    return Section(
        "Fees and lag",
        "The same decisions, charged other fees or filled later."
        + " The agent is not retrained." * (not run.scored),
        [Figure(charts, [_own_key(run), BENCHMARK, this_run])],
    )


def folds(run: Run) -> Section:
    table = run.table("folds")
    periods = pd.DataFrame(run.tested).set_index("fold")
    chosen = [names[0] if len(names) == 1 else "one for each asset" for names in periods["chosen"]]
    schedule: Columns = {
        "fold": ("Fold", parts.text),
        "train_start": ("Trained from", parts.day),
        "valid_start": ("Validated from", parts.day),
        "test_start": ("Tested from", parts.day),
        "train_decisions": ("Training decisions", parts.whole),
        "test_decisions": ("Test decisions", parts.whole),
        "hold_train_sharpe": ("Hold's training Sharpe", parts.number),
        "chosen": ("Setting used", parts.text),
    }
    tables = [tabulate(periods.assign(chosen=chosen).reset_index(), schedule, "settings")]
    if len(table) == 1:
        return Section("Periods", "One split, with the test after all else.", tables=tables)
    columns: Columns = {"fold": ("Fold", parts.text), "last_date": ("Ends", parts.day)}
    ahead = (table["sharpe"] > table["benchmark_sharpe"]).sum()
    return Section(
        "Folds",
        "Each fold trains and chooses on what came before its test period. "
        f"The agent was ahead of {run.benchmark} in {ahead} of {len(table)}.",
        tables=[tabulate(table, columns | PERFORMANCE, "folds"), *tables],
    )


def assets(run: Run) -> Section | None:
    table = run.table("assets")
    if len(table) == 1:
        return None
    lead = table["sharpe"] - table["benchmark_sharpe"]
    ordered = table.loc[lead.sort_values(ascending=False).index]
    # Showing only the best of many assets would flatter the agent.
    half, caption = parts.MOST_ROWS // 2, f"In order of the {run.subject}'s lead."
    if len(table) > parts.MOST_ROWS:
        ordered = pd.concat([ordered.head(half), ordered.tail(half)])
        caption += f" The best {half} and the worst {half}; assets.csv has all {len(table):,}."
    columns: Columns = {"asset": ("Asset", parts.text), **PERFORMANCE}
    if table["ruined"].any():
        columns["ruined"] = ("Ruined", parts.yes_or_no)
    return Section(
        "Assets",
        f"The {run.subject} was ahead of {run.benchmark} in {(lead > 0).sum():,} of "
        f"{len(table):,} assets. The verdict is on their equal-weight portfolio.",
        tables=[tabulate(ordered, columns, "assets", caption)],
    )


def _own_key(run: Run) -> Key:
    return Key(run.subject.capitalize(), plots.BLUE)


def _growth(portfolio: pd.DataFrame, keys: dict[str, Key]) -> Chart:
    paths = np.stack([log_equity(portfolio[name].to_numpy()) for name in keys])
    # Ruin has no logarithm: draw it as a fall to below everything else.
    floor = max(paths[np.isfinite(paths)].min(initial=0) - 1, -LARGEST_LOG)
    growth = np.exp(paths.clip(floor, LARGEST_LOG))
    traces = [
        line(portfolio["date"], path, key, WIDTHS.get(name, 1.0))
        for (name, key), path in zip(keys.items(), growth, strict=True)
    ]
    y = plots.log_axis(growth, hoverformat=".3~g")
    return Chart("Growth of 1 (log scale)", traces[::-1], layout(axis(type="date"), y), height=340)


def _drawdowns(portfolio: pd.DataFrame, keys: dict[str, Key]) -> Chart:
    rival, agent = (
        line(portfolio["date"], drawdown(portfolio[name].to_numpy()), key, 1.1)
        for name, key in keys.items()
    )
    agent |= {"fill": "tozeroy", "fillcolor": plots.translucent(plots.BLUE, 0.12)}
    y = axis(tickformat="~%", hoverformat=".1%")
    return Chart(
        "Fall from the last peak", [rival, agent], layout(axis(type="date"), y), height=170
    )
