"""Judging any strategy, and one run against another."""

import time
from pathlib import Path
from typing import Any

from rllib_pgsl import plugins
from rllib_pgsl.api.result import Result
from rllib_pgsl.api.running import finishing, note_data


def score(
    positions: Any, data: Any = None, *, out: str | Path | None = None, **overrides: Any
) -> Result:
    """The verdict on anyone's positions, as a run folder. It needs neither Ray nor torch.

    Args:
        positions: Those decided at each close: a file, a pandas object, a function of past
            prices or its `file.py:name`, or a run, whose data and settings are then the defaults.
        data: A source, a pandas object, or a mapping of `data.` settings.
        out: The run folder. By default, one under `runs/`.
        overrides: Settings to change, such as `gaps="hold"` or `market={"fee_bps": 10}`.

    Raises:
        InputError: For bad settings, data or positions, and for a function that looks ahead.
    """
    return score_with(positions, data, out, overrides)


def score_with(
    positions: Any, data: Any, out: str | Path | None, overrides: dict[str, Any]
) -> Result:
    """`score`, with overrides of any name kept apart from its own arguments."""
    started, prices = time.monotonic(), note_data(data, overrides)

    from rllib_pgsl.scoring.run import score_strategy
    from rllib_pgsl.scoring.strategy import Strategy

    with plugins.pinned():
        strategy = Strategy.of(_path_of(positions))
        return Result(score_strategy(strategy, prices, overrides, out, finishing(started)).path)


def compare(a: Result | str | Path, b: Result | str | Path) -> dict[str, Any]:
    """Test run `a` against run `b` on their common dates, with the verdict's paired bootstrap.

    Returns:
        `verdict`, `reason`, `difference`, `interval`, `notes` and more, as the command's JSON.

    Raises:
        InputError: If they have too few dates in common, or bars of different lengths.
    """
    from rllib_pgsl.scoring.comparison import compare_runs
    from rllib_pgsl.store.folder import RunFolder

    return compare_runs(RunFolder(_path_of(a)), RunFolder(_path_of(b)))


def _path_of(given: Any) -> Any:
    return given.path if isinstance(given, Result) else given
