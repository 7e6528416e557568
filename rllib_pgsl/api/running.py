"""Running a study."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rllib_pgsl import plugins
from rllib_pgsl.api.result import Result, write_report
from rllib_pgsl.settings.config_file import load_settings
from rllib_pgsl.settings.data import IN_MEMORY

if TYPE_CHECKING:
    from rllib_pgsl.store.folder import RunFolder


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
    started, source = time.monotonic(), note_data(data, overrides)
    with plugins.pinned():
        name, settings = load_settings(config, overrides)

        from rllib_pgsl.experiment.design.study import Study
        from rllib_pgsl.experiment.run import run_study
        from rllib_pgsl.experiment.sweep.training import Launch

        study, launch = Study(name, settings, source), Launch(address, callbacks, progress)
        return Result(run_study(study, out, launch, trust_code, finishing(started)).path)


def note_data(data: Any, overrides: dict[str, Any]) -> Any:
    """Put a `data` argument among the overrides, and give it back if it is a pandas object."""
    if isinstance(data, Mapping):
        overrides["data"] = dict(data)
    elif isinstance(data, str | Path):
        overrides["data.source"] = data
    elif data is not None:
        overrides["data.source"] = IN_MEMORY
        return data
    return None


def finishing(started: float) -> Callable[["RunFolder", dict[str, Any]], None]:
    """The last step of a command that began at that monotonic time: its duration and its report."""

    def finish(folder: "RunFolder", summary: dict[str, Any]) -> None:
        summary["seconds"] = time.monotonic() - started
        write_report(folder, summary)

    return finish
