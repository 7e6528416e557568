"""The Python interface. The command is a thin layer over it."""

import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rllib_pgsl import plugins
from rllib_pgsl.errors import InputError, StaleDataWarning
from rllib_pgsl.settings.config_file import load_settings
from rllib_pgsl.settings.data import IN_MEMORY

if TYPE_CHECKING:
    import pandas as pd

    from rllib_pgsl.store.folder import RunFolder
    from rllib_pgsl.store.prediction import Prediction

# Heavy imports are made where they are needed, so that a mistake in the settings is reported
# before any of them, and `predict` never pays for Ray.


class Result:
    """A finished run, read from its folder. Each table is an attribute, such as `returns`."""

    def __init__(self, path: str | Path) -> None:
        from rllib_pgsl.store.folder import RunFolder

        self._folder = RunFolder(path)
        self.path = self._folder.path
        self.summary = self._folder.summary()
        self.manifest = self._folder.manifest()
        self.verdict: str = self.summary["verdict"]

    def __getattr__(self, name: str) -> "pd.DataFrame":
        from rllib_pgsl.store.folder import TABLES
        from rllib_pgsl.store.integrity import whole_table

        if name not in TABLES:
            raise AttributeError(f"A run has no '{name}'. Its tables are {', '.join(TABLES)}.")
        return whole_table(self._folder, self.summary, name)

    def __repr__(self) -> str:
        return f"Result('{self.path}'): {self.verdict}. {self.summary['reason']}"

    def predict(
        self, data: Any = None, *, trust_code: bool = False, **reading: Any
    ) -> "pd.DataFrame":
        return predict(self.path, data, trust_code=trust_code, **reading)

    def report(self) -> Path:
        """Write report.html again, from the folder alone."""
        try:
            return _write_report(self._folder, self.summary)
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot write there: {error.strerror}. Copy the folder to where "
                "you can write, and report on the copy."
            ) from error
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self.path}: its tables or summary lack what the report needs ({error!r}). "
                "Run the experiment again to restore them."
            ) from error


def run(
    config: str | Path | Mapping[str, Any] = "demo",
    *,
    data: Any = None,
    out: str | Path | None = None,
    address: str | None = None,
    callbacks: Sequence[Any] = (),
    progress: bool = True,
    trust_code: bool = False,
    **overrides: Any,
) -> Result:
    """Train, choose, test and report. Running it again resumes.

    Args:
        config: A YAML file, a shipped name, or the settings themselves: `{}` is the defaults.
        data: A source, a pandas object, or a mapping of `data.` settings.
        out: The run folder. By default, one under `runs/`.
        address: A Ray cluster to join.
        callbacks: Tune callbacks, such as MLflow's logger.
        trust_code: Take code that a folder of 0.1.0 did not fully record to be unchanged.
        overrides: Settings to change, such as `seeds=3` or `market={"fee_bps": 10}`.

    Raises:
        InputError: For bad settings or data.
        IncompleteRunError: If it was interrupted, or a trial failed.
    """
    return run_with(config, overrides, data, out, address, callbacks, progress, trust_code)


def run_with(
    config: str | Path | Mapping[str, Any],
    overrides: dict[str, Any],
    data: Any,
    out: str | Path | None,
    address: str | None,
    callbacks: Sequence[Any] = (),
    progress: bool = True,
    trust_code: bool = False,
) -> Result:
    """`run`, with overrides of any name kept apart from its own arguments."""
    started, source = time.monotonic(), None
    if isinstance(data, Mapping):
        overrides["data"] = dict(data)
    elif data is not None:
        source = None if isinstance(data, str | Path) else data
        overrides["data.source"] = data if source is None else IN_MEMORY
    with plugins.pinned():
        name, settings = load_settings(config, overrides)

        from rllib_pgsl.experiment.design.study import Study
        from rllib_pgsl.experiment.run import run_study
        from rllib_pgsl.experiment.sweep.training import Launch

        def finish(folder: "RunFolder", summary: dict[str, Any]) -> None:
            summary["seconds"] = time.monotonic() - started
            _write_report(folder, summary)

        study, launch = Study(name, settings, source), Launch(address, callbacks, progress)
        return Result(run_study(study, out, launch, trust_code, finish).path)


def predict(
    path: str | Path, data: Any = None, *, trust_code: bool = False, **reading: Any
) -> "pd.DataFrame":
    """The next position for each asset, from the run's own source or from newer `data`.

    The first column is `status`. Old data or an ended asset also gives a `StaleDataWarning`.

    Args:
        trust_code: Run the code that the folder names, even if you have not run it here.
        reading: `data.` settings, for reading the data.
    """
    import pandas as pd

    prediction = predict_with(path, data, reading, trust_code)
    for warning in prediction.warnings:
        warnings.warn(warning, StaleDataWarning, stacklevel=2)
    table = pd.DataFrame.from_dict(prediction.assets, orient="index").rename_axis("asset")
    table.attrs["warnings"] = prediction.warnings
    return table


def predict_with(
    path: str | Path, data: Any, reading: dict[str, Any], trust_code: bool
) -> "Prediction":
    """`predict`, as plain values."""
    from rllib_pgsl.store import prediction
    from rllib_pgsl.store.folder import RunFolder

    with plugins.pinned():
        return prediction.predict(RunFolder(path), data, reading, trust_code)


def _write_report(folder: "RunFolder", summary: dict[str, Any]) -> Path:
    from rllib_pgsl.report.page import render
    from rllib_pgsl.store.folder import REPORT

    folder.write(REPORT, render(folder.path, summary).encode())
    return folder.path / REPORT
