"""What the command prints. Users' text is never read as markup."""

from collections.abc import Iterable, Mapping, Sequence
from math import isnan
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    import pandas as pd

    from rllib_pgsl.api import Result

_MOST_ROWS = 30


def show_run(result: "Result") -> None:
    summary, settings, console = result.summary, result.settings, _console()
    for period in summary["periods"][-_MOST_ROWS:]:
        console.print(_describe_fold(period))
    tested = [period["fold"] for period in summary["periods"] if period["test_end"]]
    _show_settings(settings[settings["fold"].isin(tested)], result.shuffles)
    console.print(f"Verdict: {summary['verdict']}. {summary['reason']}", style="bold")
    for sentence in (*summary["diagnoses"], *summary["notes"][:_MOST_ROWS]):
        console.print(f"- {sentence}")
    console.print(
        f"\nTrained on {summary['env_steps']:,} steps. Report: {result.path / 'report.html'}"
    )


def show_data(assets: Mapping[str, Mapping[str, Any]]) -> None:
    columns = ("price_column", "rows", "first_date", "last_date", "frequency", "bars_per_year")
    rows = [(name, *(facts[key] for key in columns)) for name, facts in assets.items()]
    _show_table(("asset", "column", "rows", "from", "to", "frequency", "bars a year"), rows)
    for name, facts in assets.items():
        for reason, count in facts["dropped"].items():
            _console().print(f"{name}: dropped {count:,} row{'s' * (count != 1)}: {reason}.")
        for warning in facts["warnings"]:
            _console().print(warning)


def show_positions(assets: Mapping[str, Mapping[str, Any]]) -> None:
    rows = [
        (
            name,
            each["as_of"],
            f"{each['position']:+g}" if each["position"] else "0",
            ", ".join(
                f"{action}: {chance:.0%}" for action, chance in each["probabilities"].items()
            ),
        )
        for name, each in assets.items()
    ]
    _show_table(("asset", "as of", "position", "probabilities"), rows)


def _describe_fold(period: Mapping[str, Any]) -> str:
    parts = [
        f"{period[f'{name}_decisions']:,} {words} decisions "
        f"(buy-and-hold {period[f'hold_{name}_sharpe']:.3f})"
        for name, words in (("train", "training"), ("test", "test"))
        if period[f"{name}_decisions"]
    ]
    title = f"Fold {period['fold']}, from {period['test_start']}" if period["test_end"] else "Refit"
    return f"{title}: {', '.join(parts)}"


def _show_settings(settings: "pd.DataFrame", shuffles: "pd.DataFrame") -> None:
    """Sharpe ratios, averaged over the tested folds. The best on validation come first."""
    by_name = settings.groupby("setting", sort=False)
    columns = {"train_sharpe": "train", "valid_sharpe": "validation", "test_sharpe": "test"}
    table = by_name[list(columns)].mean().rename(columns=columns)
    if len(shuffles):
        table.insert(1, "shuffled", shuffles.groupby("setting")["train_sharpe"].mean())
    diverged = by_name["status"].agg(lambda each: (each == "diverged").any())
    table.loc[diverged] = float("nan")
    table = table.sort_values("validation", ascending=False, kind="stable")
    table = table.dropna(axis=1, how="all")
    chosen = settings[settings["chosen"]].groupby("setting")["fold"].agg(list)
    rows = [
        (
            name,
            *("diverged" if diverged[name] else "" if isnan(x) else f"{x:.2f}" for x in sharpes),
            ", ".join(map(str, chosen.get(name, ()))),
        )
        for name, *sharpes in table.head(_MOST_ROWS).itertuples()
    ]
    _show_table(("Sharpe of", *table.columns, "chosen in fold"), rows)
    if len(table) > _MOST_ROWS:
        _console().print(f"{len(table) - _MOST_ROWS:,} more settings are in settings.csv.\n")


def _show_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:,.10g}" if isinstance(cell, int | float) else cell for cell in row))
    _console().print(table, soft_wrap=False)


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200  # A log or a pipe has no edge to fold at.
    return console
