"""Daily use of a finished run."""

import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rllib_pgsl import plugins
from rllib_pgsl.errors import StaleDataWarning

if TYPE_CHECKING:
    import pandas as pd

    from rllib_pgsl.api.result import Result
    from rllib_pgsl.experiment.update import Outcome
    from rllib_pgsl.store.prediction import Prediction


def predict(
    path: str | Path, data: Any = None, *, trust_code: bool = False, **reading: Any
) -> "pd.DataFrame":
    """Each asset's next position, weight and trade, from the run's own source or from newer `data`.

    The first column is `status`. Old data or an ended asset also gives a `StaleDataWarning`.

    Args:
        trust_code: Run the code that the folder names, even if you have not run it here.
        reading: `data.` settings, for reading the data.
    """
    prediction = predict_with(path, data, reading, trust_code)
    for warning in prediction.warnings:
        warnings.warn(warning, stacklevel=2)
    table = prediction.table()
    table.attrs["warnings"] = list(map(str, prediction.warnings))
    return table


def predict_with(
    path: str | Path, data: Any, reading: dict[str, Any], trust_code: bool
) -> "Prediction":
    """`predict`, as plain values."""
    from rllib_pgsl.store import prediction
    from rllib_pgsl.store.folder import RunFolder

    with plugins.pinned():
        return prediction.predict(RunFolder(path), data, reading, trust_code)


def update(
    path: "str | Path | Result",
    data: Any = None,
    *,
    address: str | None = None,
    callbacks: Sequence[Any] = (),
    progress: bool = True,
    trust_code: bool = False,
    **reading: Any,
) -> "Result":
    """Take in new bars, from the run's own source or from `data`, and extend its test.

    Every past position stays. Nothing trains unless a new fold is due. Whatever was left out or
    assumed gives a warning, and data with no new bar a `StaleDataWarning`.

    Args:
        address: A Ray cluster to join, if a new fold is due.
        callbacks: Tune callbacks, for a new fold's trials.
        trust_code: Run the code that the folder names, even if you have not run it here.
        reading: `data.` settings, for reading the data.

    Raises:
        InputError: For bad data, such as a history whose returns have changed.
        IncompleteRunError: If it was interrupted, or a trial failed. The old results stay.
    """
    from rllib_pgsl.api.result import Result

    path = path.path if isinstance(path, Result) else path
    outcome = update_with(path, data, reading, address, trust_code, callbacks, progress)
    if not outcome.new_bars:
        warnings.warn(outcome.sentence, StaleDataWarning, stacklevel=2)
    for note in outcome.notes:
        warnings.warn(note, stacklevel=2)
    return Result(path)


def update_with(
    path: str | Path,
    data: Any,
    reading: dict[str, Any],
    address: str | None,
    trust_code: bool,
    callbacks: Sequence[Any] = (),
    progress: bool = True,
) -> "Outcome":
    """`update`, with what it did as plain values."""
    started = time.monotonic()

    from rllib_pgsl.api.running import finishing
    from rllib_pgsl.experiment.sweep.training import Launch
    from rllib_pgsl.experiment.update import update_study
    from rllib_pgsl.store.folder import RunFolder

    launch = Launch(address, callbacks, progress)
    with plugins.pinned():
        return update_study(RunFolder(path), data, reading, launch, trust_code, finishing(started))
