"""What a run folder is a run of, and whether a new command may go on in it."""

import shlex
from importlib.metadata import version
from itertools import count
from typing import Any

from rllib_pgsl.data.describe import describe
from rllib_pgsl.errors import InputError
from rllib_pgsl.experiment.study import Study
from rllib_pgsl.settings.experiment import Settings, dotted
from rllib_pgsl.store.folder import CONFIG, FORMAT_VERSION, MANIFEST, RunFolder
from rllib_pgsl.store.trials import TrialStore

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
        "feature_hashes": study.feature_hashes,
        "points": {point.id: point.name for point in study.points},
    }


def default_folder(manifest: dict[str, Any]) -> RunFolder:
    """`runs/NAME`, or `runs/NAME-2` and so on: the first that is new, or that this run goes on."""
    suffixes = (f"-{number}" if number > 1 else "" for number in count(1))
    folders = (RunFolder(f"runs/{manifest['name']}{suffix}") for suffix in suffixes)
    return next(folder for folder in folders if not _difference(folder, manifest))


def refuse_other_run(folder: RunFolder, manifest: dict[str, Any]) -> None:
    if difference := _difference(folder, manifest):
        raise InputError(
            f"{folder.path}: it holds another run: {difference}. Give --out a new folder."
        )


def _difference(folder: RunFolder, new: dict[str, Any]) -> str | None:
    """A rerun may only add to what is stored: dropping a trial would hide it from the statistics.

    A setting with nothing stored, such as one whose code failed, may be changed or dropped.
    """
    if not folder.has(MANIFEST):
        return None
    old, stored = folder.manifest(), TrialStore(folder).seeds_by_setting()
    defaults = dotted(Settings().model_dump(mode="json"))  # For settings newer than the folder.
    for key, value in new["fixed"].items():
        if (was := (defaults | old["fixed"]).get(key)) != value:
            plain = key != "data" and not isinstance(value, dict)
            return f"{key} was {was}, not {value}" if plain else f"the {key} differs"
    for key, values in old["feature_hashes"].items():
        if stored and new["feature_hashes"].get(key, values) != values:
            return "features.function now gives other values"
    before, now = defaults | dotted(old["settings"]), dotted(new["settings"])
    searched = bool(stored and now["search.space"])  # Its trials are stored by draw, not by point.
    if searched and now["search.algorithm"] == "optuna" and before["seeds"] != now["seeds"]:
        return f"seeds was {before['seeds']}, and Optuna's draws depend on it"
    least = {"seeds": max(stored.values(), default=0)}
    if searched:
        least["search.trials"] = before["search.trials"]
    for key, was in least.items():
        if was > now[key]:
            return f"{key} was {was}, and may only grow"
    begun = {
        identity: name for identity, name in old["points"].items() if searched or identity in stored
    }
    gone = [name for identity, name in begun.items() if identity not in new["points"]]
    if not gone:
        return None
    changed = [key for key in now if before.get(key) != now[key] and not key.startswith("data.")]
    cause = f"{', '.join(changed)} changed" if changed else "the code that it names changed"
    return f"its setting '{gone[0]}' is not in this one ({cause})"
