"""What was read from a source, in the terminal."""

from collections.abc import Mapping
from typing import Any

from rllib_pgsl.terminal.printing import say, show_table

_FROM_TABLE = ("group", "fee_bps", "borrow_bps")


def show_data(assets: Mapping[str, Mapping[str, Any]]) -> None:
    columns = ("price_column", "rows", "first_date", "last_date", "frequency", "bars_per_year")
    rows = [(name, *(facts[key] for key in columns)) for name, facts in assets.items()]
    show_table(("asset", "column", "rows", "from", "to", "frequency", "bars a year"), rows)
    for name, facts in assets.items():
        for reason, count in facts["dropped"].items():
            say(f"{name}: dropped {count:,} row{'s' * (count != 1)}: {reason}.")
        if unused := facts.get("unused_columns"):
            say(f"{name}: columns not used: {', '.join(unused)}.")
        if given := [f"{key} {facts[key]}" for key in _FROM_TABLE if key in facts]:
            say(f"{name}: {', '.join(given)}.")
        for column, count in facts.get("joined", {}).items():
            say(f"{name}: {column} is joined on {count:,} of its {facts['rows']:,} rows.")
        for warning in facts["warnings"]:
            say(warning)
