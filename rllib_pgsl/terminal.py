"""What the command prints. Users' text is never read as markup."""

from collections.abc import Iterable, Mapping, Sequence
from math import isnan, nan
from statistics import fmean
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from rllib_pgsl.api import Result

_MOST_ROWS = 30


def show_run(result: "Result") -> None:
    from rllib_pgsl.evaluation.luck import describe_luck  # Late, because it loads pandas.

    summary = result.summary
    for period in summary["periods"][-_MOST_ROWS:]:
        _say(_describe_fold(period))
    _show_settings(result)
    if summary.get("learning"):
        _show_steps(result)
    _say(f"Verdict: {summary['verdict']}. {summary['reason']}", style="bold")
    for sentence in filter(None, (summary.get("learning"), describe_luck(summary))):
        _say(sentence)
    for sentence in (*summary["diagnoses"], *summary["notes"][:_MOST_ROWS]):
        _say(f"- {sentence}")
    _say(f"\nTrained on {summary['env_steps']:,} steps. Report: {result.path / 'report.html'}")


def show_data(assets: Mapping[str, Mapping[str, Any]]) -> None:
    columns = ("price_column", "rows", "first_date", "last_date", "frequency", "bars_per_year")
    rows = [(name, *(facts[key] for key in columns)) for name, facts in assets.items()]
    _show_table(("asset", "column", "rows", "from", "to", "frequency", "bars a year"), rows)
    for name, facts in assets.items():
        for reason, count in facts["dropped"].items():
            _say(f"{name}: dropped {count:,} row{'s' * (count != 1)}: {reason}.")
        if unused := facts.get("unused_columns"):
            _say(f"{name}: columns not used: {', '.join(unused)}.")
        for warning in facts["warnings"]:
            _say(warning)


def show_positions(warnings: Sequence[str], assets: Mapping[str, Mapping[str, Any]]) -> None:
    for warning in warnings:
        _say(warning, style="bold")
    rows = []
    for name, each in assets.items():
        size, chances = each["position"], each["probabilities"] or {}
        position = "" if size is None else f"{size:+.3g}" if size else "0"
        listed = ", ".join(f"{level}: {chance:.0%}" for level, chance in chances.items())
        rows.append((name, each["status"], each["as_of"] or "", position, listed))
    _show_table(("asset", "status", "as of", "position", "probabilities"), rows)
    for name, each in assets.items():
        if each["trained_on"] != name:
            _say(f"{name}: these agents were trained on {each['trained_on']}.")
    for lag in {each["lag"] for each in assets.values()} - {None}:
        _say(f"To be taken at the close {lag} bar{'s' * (lag != 1)} after that date.")


def _describe_fold(period: Mapping[str, Any]) -> str:
    parts = [
        f"{period[f'{name}_decisions']:,} {words} decisions "
        f"(buy-and-hold {period[f'hold_{name}_sharpe']:.3f})"
        for name, words in (("train", "training"), ("test", "test"))
        if period[f"{name}_decisions"]
    ]
    title = f"Fold {period['fold']}, from {period['test_start']}" if period["test_end"] else "Refit"
    kept = "; it kept the prior" * (period["chosen"] == ["prior"])
    return f"{title}: {', '.join(parts)}{kept}"


def _show_settings(result: "Result") -> None:
    """A table of each setting's Sharpe ratios: those in the most folds first, then the best."""
    tested = [period for period in result.summary["periods"] if period["test_end"]]
    settings, shuffles = result.settings, result.shuffles
    settings = settings[settings["fold"] < len(tested)]
    by_name = settings.groupby("setting", sort=False)
    table = (
        by_name[["train_sharpe", "valid_sharpe"]].mean().set_axis(["train", "validation"], axis=1)
    )
    if len(shuffles):
        table.insert(1, "shuffled", shuffles.groupby("setting")["train_sharpe"].mean())
    table["test"] = result.ranking.query("kind == 'setting'").set_index("name")["test_sharpe"]
    diverged = by_name["status"].agg(lambda each: (each == "diverged").any())
    table.loc[diverged] = nan
    order = table.assign(folds=by_name.size()).sort_values(["folds", "validation"], ascending=False)
    table = table.loc[order.index[:_MOST_ROWS]].dropna(axis=1, how="all")
    chosen = settings[settings["chosen"]].groupby("setting")["fold"].agg(list)
    rows = [
        (
            name,
            *("diverged" if diverged[name] else _sharpe(each) for each in sharpes),
            ", ".join(map(str, chosen.get(name, ()))),
        )
        for name, *sharpes in table.itertuples()
    ]
    holding = {
        "train": fmean(period["hold_train_sharpe"] for period in tested),
        "validation": fmean(period["hold_valid_sharpe"] or 0 for period in tested),
        "test": result.summary["hold_sharpe"],
    }
    rows.append(("buy-and-hold", *(_sharpe(holding.get(name, nan)) for name in table), ""))
    if result.summary["benchmark"] != "hold":
        figures = {"test": _sharpe(result.summary["benchmark_sharpe"])}
        name = f"benchmark: {result.summary['benchmark']}"
        rows.append((name, *(figures.get(column, "") for column in table), ""))
    _show_table(("Sharpe of", *table.columns, "chosen in fold"), rows)
    if len(order) > _MOST_ROWS:
        _say(f"{len(order) - _MOST_ROWS:,} more settings are in settings.csv.")
    _say("Train is a mean over seeds and folds. Test is of the seed ensemble, end to end.\n")


def _show_steps(result: "Result") -> None:
    rows = []
    for step in result.steps.itertuples():
        own = _sharpe(step.sharpe), _interval(step.low, step.high)
        added = _sharpe(step.difference, "+"), _interval(step.difference_low, step.difference_high)
        rows.append((step.step, *own, *added))
    _show_table(("Step", "Sharpe", "95% interval", "added", "95% interval"), rows)


def _sharpe(value: float, sign: str = "") -> str:
    return "" if isnan(value) else f"{value:{sign}z.2f}"


def _interval(low: float, high: float) -> str:
    return "" if isnan(low) else f"{low:+z.2f} to {high:+z.2f}"


def _show_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:,.10g}" if isinstance(cell, int | float) else cell for cell in row))
    _say(table, soft_wrap=False)


def _say(shown: str | Table, **options: Any) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200  # A log or a pipe has no edge to fold at.
    console.print(shown, **options)
