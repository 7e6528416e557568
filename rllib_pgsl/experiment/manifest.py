"""What a run folder is a run of, and whether a new command may go on in it."""

import shlex
from importlib.metadata import version
from typing import Any

from rllib_pgsl.data.describe import describe
from rllib_pgsl.errors import InputError
from rllib_pgsl.experiment.study import Study
from rllib_pgsl.settings.candidates import Candidate, digest
from rllib_pgsl.settings.experiment import dotted
from rllib_pgsl.store.folder import CONFIG, FORMAT_VERSION, MANIFEST, RunFolder

_PACKAGES = ("rllib-pgsl", "ray", "torch", "gymnasium", "numpy", "pandas", "arch")


def make_manifest(study: Study) -> dict[str, Any]:
    settings = study.settings
    search = settings.search.model_dump(mode="json", exclude={"trials", "time_budget_s"})
    split = settings.split.model_dump(mode="json")
    fixed = {"data": study.data_hash, "split": split, "search": search, "choose": settings.choose}
    return {
        "format_version": FORMAT_VERSION,
        "name": study.name,
        "description": settings.description,
        "settings": settings.model_dump(mode="json"),
        "data": describe(study.assets)
        | {
            "source": study.reading.source,
            "hash": study.data_hash,
            "reading": study.reading.model_dump(mode="json"),
        },
        "versions": {package: version(package) for package in _PACKAGES},
        "command": shlex.join(["rllib-pgsl", "run", CONFIG, "--out", "again"]),
        "fixed": dotted(fixed),
        "may_grow": {
            "seeds": settings.seeds,
            "shuffles": settings.shuffles,
            "search.trials": settings.search.trials,
        },
        "points": {point.id: point.name for point in study.points},
    }


def default_folder(study: Study, manifest: dict[str, Any]) -> str:
    """The same for a rerun or a wider grid, and different for other data or settings."""
    plain = study.settings.model_copy(update={"grid": {}, "variants": {}})
    base = Candidate(plain)
    return f"runs/{study.name}-{digest([manifest['fixed'], base.id])[:8]}"


def refuse_other_run(folder: RunFolder, manifest: dict[str, Any]) -> None:
    """A rerun may only add. Dropping a setting would hide a trial from the statistics."""
    if not folder.has(MANIFEST):
        return
    if difference := _difference(folder.manifest(), manifest):
        raise InputError(
            f"{folder.path}: it holds another run: {difference}. Give --out a new folder."
        )


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for key, value in new["fixed"].items():
        if (before := old["fixed"].get(key)) != value:
            return "the data differs" if key == "data" else f"{key} was {before}, not {value}"
    for key, value in new["may_grow"].items():
        if (before := old["may_grow"][key]) > value:
            return f"{key} was {before}, and may only grow"
    gone = [name for identity, name in old["points"].items() if identity not in new["points"]]
    if not gone:
        return None
    before, now = dotted(old["settings"]), dotted(new["settings"])
    changed = [key for key in now if before.get(key) != now[key] and not key.startswith("data.")]
    cause = f"{', '.join(changed)} changed" if changed else "the code that it names changed"
    return f"its setting '{gone[0]}' is not in this one ({cause})"
