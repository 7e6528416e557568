"""From a YAML file or a shipped name, and overrides, to checked settings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml

from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.candidates import points
from rllib_pgsl.settings.data import is_path, with_join
from rllib_pgsl.settings.experiment import Settings, dotted
from rllib_pgsl.settings.overrides import assign, unsweep
from rllib_pgsl.settings.shipped import find_config

MAX_DEPTH = 20
MAX_VALUES = 100_000
_TOO_DEEP = f"settings are nested over {MAX_DEPTH} deep, or an anchor holds itself. Flatten them"


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to read: YAML would make the ticker ON a boolean."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        start: [each for each in resolvers if each[0].endswith((":null", ":merge"))]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        """Measures the document as its aliases expand, which may be without end."""
        pending, count = [(node, 0)], 0
        while pending:
            inner, depth = pending.pop()
            count += 1
            if depth > MAX_DEPTH or count > MAX_VALUES:
                many = f"it expands to over {MAX_VALUES:,} values. Use fewer anchors or values"
                problem = many if count > MAX_VALUES else _TOO_DEEP
                raise yaml.MarkedYAMLError(None, None, problem, inner.start_mark)
            if isinstance(inner, yaml.MappingNode):
                pending += [(each, depth + 1) for pair in inner.value for each in pair]
            elif isinstance(inner, yaml.SequenceNode):
                pending += [(each, depth + 1) for each in inner.value]
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is set twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_assignment(text: str) -> tuple[str, Any]:
    """`market.lag=2`, as given to `--set`."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write it as key=value.")
    # A lone character such as the separator `,` is not always valid YAML.
    plain = len(value) == 1 or value.startswith("%")
    return key.strip(), value if plain else _parse(value, f"--set {key}")


def load_settings(
    config: str | Path | Mapping[str, Any], overrides: Mapping[str, Any]
) -> tuple[str, Settings]:
    """The experiment's name and settings. Every point of its grid has been checked."""
    if isinstance(config, Mapping):
        name, where, given, folder = "experiment", "settings", dict(config), Path()
    else:
        path = find_config(config)
        name, where, given, folder = path.stem, path.name, _read(path), path.parent
    if any(str(key).count(".") > MAX_DEPTH for key in [*given, *overrides]):
        raise InputError(f"{where}: a name has over {MAX_DEPTH} dots. No setting is so deep.")
    tree: dict[str, Any] = {}
    for key, value in dotted(given).items():
        _assign(tree, str(key), value, where)
    _anchor(tree, folder)
    # New variants come first, so that the other overrides are checked against them.
    for key, value in sorted(
        dotted(dict(overrides)).items(), key=lambda each: each[0] != "variants"
    ):
        unsweep(tree, key, where)
        _assign(tree, key, value, where)
    _anchor(tree, Path())
    settings = Settings.read(tree, where)
    points(settings, where)
    return name, settings


def _assign(tree: dict[str, Any], key: str, value: Any, where: str) -> None:
    data = tree.get("data") or {}
    if key.split(".")[:2] == ["data", "join"] and isinstance(data, dict):
        key, value = "data.join", with_join(data.get("join", {}), key.removeprefix("data."), value)
    assign(tree, key, value, where)


def _anchor(tree: dict[str, Any], folder: Path) -> None:
    """Makes the paths of data absolute, with `folder` as their start."""
    if is_path(name := tree.get("benchmark")) and Path(name).suffix:  # type: ignore[arg-type]
        tree["benchmark"] = str((folder / Path(str(name)).expanduser()).resolve())
    if not isinstance(data := tree.get("data"), dict):
        return
    joins = data["join"].values() if isinstance(data.get("join"), dict) else ()
    for holder, key in [(data, "source"), (data, "asset_table"), *((j, "source") for j in joins)]:
        if isinstance(holder, dict) and is_path(holder.get(key)):
            holder[key] = str((folder / Path(holder[key]).expanduser()).resolve())


def _read(path: Path) -> dict[str, Any]:
    try:
        given = _parse(path.read_bytes(), path.name)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    if not isinstance(given, dict):
        raise InputError(f"{path.name}: expected `name: value` settings. For prices, use --data.")
    given = dotted(_anchored(given, path.parent))
    if isinstance(given.get("data"), str):
        given["data.source"] = given.pop("data")
    return given


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except RecursionError:
        raise InputError(f"{where}: {_TOO_DEEP}.") from None
    except (ValueError, LookupError, AttributeError, TypeError):  # PyYAML's, as for `!!int x`.
        raise InputError(f"{where}: a value does not fit its !! tag. Remove the tag.") from None
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        line = f", line {mark.line + 1}" if mark else ""
        cause = problem or str(error).splitlines()[0]
        raise InputError(f"{where}{line}: not valid YAML: {cause}.") from None


def _anchored(value: Any, folder: Path) -> Any:
    """Code that a config file names is found from that file's folder."""
    if isinstance(value, dict):
        return {_anchored(key, folder): _anchored(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [_anchored(each, folder) for each in value]
    if isinstance(value, str) and re.fullmatch(r".+\.py:\w+", value):
        return str(folder.resolve() / Path(value).expanduser())
    return value
