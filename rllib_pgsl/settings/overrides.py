"""Changing one setting, by its dotted name, in settings that are not yet checked."""

from typing import Any

from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.experiment import SECTIONS, dotted


def assign(tree: dict[str, Any], key: str, value: Any, where: str) -> None:
    *groups, name = key.split(".")
    for depth, group in enumerate(groups):
        inner = tree.get(group) or {}
        if not isinstance(inner, dict):
            raise InputError(f"{where}: cannot set '{key}', since '{group}' is not a group.")
        tree[group] = inner = dotted(inner) if group in ("grid", "space") else inner
        tree = inner
        if group in ("grid", "space") and key.split(".")[depth + 1] in SECTIONS:
            name = ".".join([*groups[depth + 1 :], name])
            break
    tree[name] = _copied(value)


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copied(each) for key, each in value.items()}
    return value


def unsweep(tree: dict[str, Any], key: str, where: str) -> None:
    """An override pins its setting, so the config's sweep over it must go."""
    holders = [(tree, "grid"), (tree, "preferred"), (tree.get("search"), "space")]
    variants = tree.get("variants")
    for name, changes in variants.items() if isinstance(variants, dict) else ():
        if key != "grid" and isinstance(changes, dict) and key in dotted(changes):
            raise InputError(
                f"{where}: variant '{name}' sets '{key}', and would keep its name. "
                f"Set 'variants.{name}.{key}' instead, or clear 'variants'."
            )
        holders.append((changes, "grid"))
    for holder, group in holders:
        if isinstance(holder, dict) and isinstance(holder.get(group), dict):
            holder[group] = {k: each for k, each in dotted(holder[group]).items() if k != key}
