"""The Python interface. The command is a thin layer over it."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from rllib_pgsl.errors import IncompleteRunError
from rllib_pgsl.settings.config_file import load_settings
from rllib_pgsl.settings.data import IN_MEMORY
from rllib_pgsl.settings.training import LEGACY

if TYPE_CHECKING:
    import pandas as pd

    from rllib_pgsl.store.folder import RunFolder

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

        if name not in TABLES:
            raise AttributeError(f"A run has no '{name}'. Its tables are {', '.join(TABLES)}.")
        return self._folder.table(name)

    def __repr__(self) -> str:
        return f"Result('{self.path}'): {self.verdict}. {self.summary['reason']}"

    def predict(self, data: Any = None, **reading: Any) -> "pd.DataFrame":
        return predict(self.path, data, **reading)

    def report(self) -> Path:
        """Write report.html again, from the folder alone."""
        return _write_report(self._folder, self.summary)


def run(
    config: str | Path | Mapping[str, Any] = "demo",
    *,
    data: Any = None,
    out: str | Path | None = None,
    address: str | None = None,
    callbacks: Sequence[Any] = (),
    progress: bool = True,
    **overrides: Any,
) -> Result:
    """Train, choose, test and report. Running it again resumes.

    Args:
        config: A YAML file, a shipped name, or the settings themselves.
        data: A source, a pandas object, or a mapping of `data.` settings.
        out: The run folder. By default, one under `runs/`.
        address: A Ray cluster to join.
        callbacks: Tune callbacks, such as MLflow's logger.
        overrides: Settings to change, such as `seeds=3` or `market={"fee_bps": 10}`.

    Raises:
        InputError: For bad settings or data.
        IncompleteRunError: If it was interrupted, or a trial failed.
    """
    return run_with(config, overrides, data, out, address, callbacks, progress)


def run_with(
    config: str | Path | Mapping[str, Any],
    overrides: dict[str, Any],
    data: Any,
    out: str | Path | None,
    address: str | None,
    callbacks: Sequence[Any] = (),
    progress: bool = True,
) -> Result:
    """`run`, with overrides of any name kept apart from its own arguments."""
    started, source = time.monotonic(), None
    if isinstance(data, Mapping):
        overrides["data"] = dict(data)
    elif data is not None:
        source = None if isinstance(data, str | Path) else data
        overrides["data.source"] = data if source is None else IN_MEMORY
    name, settings = load_settings(config, overrides)

    from rllib_pgsl.experiment.manifest import default_folder, make_manifest, refuse_other_run
    from rllib_pgsl.experiment.study import Study
    from rllib_pgsl.rllib.built_in.environment import side_python
    from rllib_pgsl.store.folder import CONFIG, MANIFEST, REPORT, SUMMARY, RunFolder

    study = Study(name, settings, source)
    if any(point.settings.method in LEGACY for point in study.points):
        side_python()
    manifest = make_manifest(study)
    folder = RunFolder(out) if out else default_folder(manifest)

    from rllib_pgsl.experiment.plan import make_tracks
    from rllib_pgsl.experiment.training import train
    from rllib_pgsl.store.trials import TrialStore

    try:
        with folder.claimed():
            refuse_other_run(folder, manifest)
            folder.remove(SUMMARY, REPORT)
            folder.write_json(MANIFEST, manifest)
            folder.write(CONFIG, yaml.safe_dump(manifest["settings"], sort_keys=False).encode())
            store = TrialStore(folder)
            tracks = make_tracks(study, store)
            train(tracks, address, callbacks, progress)
            store.clear_checkpoints()
            from rllib_pgsl.experiment.conclusion import conclude

            summary = conclude(study, folder, tracks) | {"seconds": time.monotonic() - started}
            _write_report(folder, summary)
            folder.write_json(SUMMARY, summary)
    except OSError as error:
        raise IncompleteRunError(
            f"Cannot write to {folder.path}: {error.strerror}. The run is not complete. Its "
            "finished trials are kept: run the same command again to resume."
        ) from error
    return Result(folder.path)


def predict(path: str | Path, data: Any = None, **reading: Any) -> "pd.DataFrame":
    """The next position for each asset, from the run's own source or from newer `data`.

    Further keywords are `data.` settings, for reading it.
    """
    import pandas as pd

    from rllib_pgsl.store import prediction
    from rllib_pgsl.store.folder import RunFolder

    by_asset = prediction.predict(RunFolder(path), data, reading)
    return pd.DataFrame.from_dict(by_asset, orient="index").rename_axis("asset")


def _write_report(folder: "RunFolder", summary: dict[str, Any]) -> Path:
    from rllib_pgsl.report.page import render
    from rllib_pgsl.store.folder import REPORT

    folder.write(REPORT, render(folder.path, summary).encode())
    return folder.path / REPORT
