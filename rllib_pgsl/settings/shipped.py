"""The configs that come with the package."""

import shutil
from pathlib import Path

from rllib_pgsl.errors import InputError, did_you_mean

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, and beside it in a checkout.
SHIPPED = next(
    filter(Path.is_dir, (_PACKAGE / "tune_configs", _PACKAGE.parent / "tune_configs")), _PACKAGE
)


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def find_config(config: str | Path) -> Path:
    for path in (Path(config).expanduser(), SHIPPED / f"{config}.yaml"):
        if path.is_file():
            return path
    hint = did_you_mean(str(config), shipped_names())
    raise InputError(f"{config}: no such file, and no shipped config of that name. {hint}")


def copy_shipped(name: str) -> Path:
    """Copy a shipped config, or the folder of cluster files, to the working folder."""
    if name not in (choices := [*shipped_names(), "cluster"]):
        raise InputError(f"init: no shipped config '{name}'. {did_you_mean(name, choices)}")
    target = Path(name if name == "cluster" else f"{name}.yaml")
    if target.exists():
        raise InputError(f"{target} already exists. Move it away first.")
    try:
        (shutil.copytree if name == "cluster" else shutil.copyfile)(SHIPPED / target, target)
    except OSError as error:
        raise InputError(f"{target}: {error.strerror}.") from None
    return target
