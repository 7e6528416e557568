"""One run, in an order that keeps its folder truthful: `summary.json` goes first and comes last."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from rllib_pgsl.errors import IncompleteRunError
from rllib_pgsl.experiment.manifest import continued, default_folder, make_manifest
from rllib_pgsl.experiment.plan import make_tracks
from rllib_pgsl.experiment.study import Study
from rllib_pgsl.experiment.training import train
from rllib_pgsl.rllib.built_in.environment import side_python
from rllib_pgsl.settings.training import LEGACY
from rllib_pgsl.store.folder import CONFIG, REPORT, SUMMARY, RunFolder
from rllib_pgsl.store.trials import TrialStore
from rllib_pgsl.store.trust import note_chosen


@contextmanager
def completing(
    study: Study,
    out: str | Path | None,
    address: str | None,
    callbacks: Sequence[Any],
    progress: bool,
    trust_code: bool,
) -> Iterator[tuple[RunFolder, dict[str, Any]]]:
    """Trains and concludes. The block adds the report, and then the summary is written."""
    if any(point.settings.method in LEGACY for point in study.points):
        side_python()
    manifest = make_manifest(study)
    folder = RunFolder(out) if out else default_folder(manifest)

    @cache
    def begin() -> None:
        """Not before the cluster has been checked: a refused rerun leaves a finished run whole."""
        folder.remove(SUMMARY, REPORT)
        folder.write_manifest(manifest)
        folder.write(CONFIG, yaml.safe_dump(manifest["settings"], sort_keys=False).encode())

    try:
        with folder.claimed():
            manifest = continued(folder, manifest, trust_code)
            store = TrialStore(folder)
            store.refuse_damaged()
            note_chosen({reference for point in study.points for reference in point.code})
            tracks = make_tracks(study, store, manifest.get("rounded_draws", 0))
            train(tracks, address, callbacks, progress, begin)
            begin()
            store.clear_checkpoints()
            from rllib_pgsl.experiment.conclusion import conclude  # Loads torch, so not sooner.

            summary = conclude(study, folder, tracks) | {"table_rows": folder.rows_written}
            yield folder, summary
            folder.write_json(SUMMARY, summary)
    except OSError as error:
        raise IncompleteRunError(
            f"Cannot write to {folder.path}: {error.strerror}. The run is not complete. Its "
            "finished trials are kept: run the same command again to resume."
        ) from error
