"""One run, top to bottom. Its folder stays truthful: `summary.json` goes first and comes last."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from rllib_pgsl.errors import IncompleteRunError
from rllib_pgsl.experiment.design.manifest import continued, default_folder, make_manifest
from rllib_pgsl.experiment.design.study import Study
from rllib_pgsl.experiment.sweep.plan import Search, make_searches
from rllib_pgsl.experiment.sweep.training import Launch, train
from rllib_pgsl.rllib.built_in.environment import side_python
from rllib_pgsl.store.agents import AgentStore
from rllib_pgsl.store.folder import CONFIG, REPORT, SUMMARY, RunFolder
from rllib_pgsl.store.trust import note_chosen

if TYPE_CHECKING:
    from rllib_pgsl.experiment.results.choosing import Selection


def run_study(
    study: Study,
    out: str | Path | None,
    launch: Launch,
    trust_code: bool,
    write_report: Callable[[RunFolder, dict[str, Any]], object],
) -> RunFolder:
    """Claim the folder, train what it lacks, choose, retrain, test, and write the verdict."""
    if any(point.settings.traits.legacy for point in study.points):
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
            store = AgentStore(folder)
            store.refuse_damaged()
            note_chosen({reference for point in study.points for reference in point.code})
            searches = make_searches(study, store, manifest.get("rounded_draws", 0))
            study.retrain = manifest.get("retrain", study.retrain)
            selection = cache(partial(_choose, searches))
            if any(map(study.retrains, study.folds)):
                train(searches, launch, begin, then=lambda: selection().retraining())
            else:
                train(searches, launch, begin)
            begin()
            store.clear_checkpoints()
            summary = _conclude(study, folder, selection()) | {"table_rows": folder.rows_written}
            write_report(folder, summary)
            folder.write_json(SUMMARY, summary)
    except OSError as error:
        raise IncompleteRunError(
            f"Cannot write to {folder.path}: {error.strerror}. The run is not complete. Its "
            "finished trials are kept: run the same command again to resume."
        ) from error
    return folder


def _choose(searches: list[Search]) -> "Selection":
    from rllib_pgsl.experiment.results.choosing import choose  # Ray starts while torch loads.

    return choose(searches)


def _conclude(study: Study, folder: RunFolder, selection: "Selection") -> dict[str, Any]:
    """Backtest the chosen ensembles, write the tables, and give the summary."""
    from rllib_pgsl.evaluation.assess import assess
    from rllib_pgsl.experiment.results.backtest import backtest
    from rllib_pgsl.experiment.results.summary import describe_sweep
    from rllib_pgsl.store.ensembles import save_ensembles

    for name, table in selection.tables.items():
        folder.write_table(name, table)
    if selection.unchosen:
        raise IncompleteRunError(
            f"No verdict: every setting that fold {min(selection.unchosen)} could choose diverged, "
            f"as {folder.path / 'trials.csv'} shows. Lower lr, or set grad_clip."
        )
    save_ensembles(folder, selection.ensembles)
    assessment = assess(backtest(study, selection))
    for name, table in assessment.tables.items():
        folder.write_table(name, table)
    return assessment.summary | describe_sweep(study, selection)
