"""A hash of a user's code, so that two versions of it are never mixed.

Source says what was written, but not what a closure captured, what a notebook's names now stand
for, or which edit a process has imported. So the values that the code reaches count as well.
"""

import ast
import dis
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec, resolve_name
from math import prod
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))
_LARGEST_ARRAY = 100
_PLAIN = (str, bytes, int, float, complex, type(None))
_COMPOUND = (tuple, list, dict, partial, MethodType, CodeType, FunctionType, type)


class Fingerprint(NamedTuple):
    values: str
    """Of the bytecode and plain values reached, as `python:hash`. All that 0.1.0 stored."""
    source: str = ""
    """Of the user's files that the code is in, or imports."""
    objects: str = ""
    """Of what `values` cannot see into, such as a torch module. Empty if there is none."""

    def __str__(self) -> str:
        return "+".join(filter(None, self))

    def matches(self, other: "Fingerprint") -> bool:
        """Whether all that can be compared is equal. Bytecode differs between Pythons."""
        same_python = self.values.partition(":")[0] == other.values.partition(":")[0]
        if same_python and self.values != other.values:
            return False
        return not other.source or self[1:] == other[1:]


def fingerprint(code: Any) -> Fingerprint:
    reached: list[Any] = []
    values = _hash(_describe(code, {}, reached))
    # A script's own file does not count: it also holds the run's settings, which may grow.
    files, names = set[str](), set[str]()
    for each in reached:
        module = each if isinstance(each, ModuleType) else None
        if isinstance(each, FunctionType | type):
            module = sys.modules.get(each.__module__)
            names.add(each.__qualname__.partition(".")[0])
        if module and module.__name__ != "__main__" and is_users(module):
            files.add(str(module.__file__))
    imported = _users_files(name for each in reached for name in _imported_by(each))
    modules = [each.__name__ for each in reached if isinstance(each, ModuleType)]
    objects = [*filter(None, map(_object, reached)), *_sources(imported, set())]
    return Fingerprint(
        f"{sys.implementation.cache_tag}:{values}",
        _hash([*_sources(files, names), *modules]),
        _hash(objects) if objects else "",
    )


def is_users(module: ModuleType | None) -> bool:
    """Not part of Python, of an installed package, or of this one."""
    name, file = getattr(module, "__name__", ""), getattr(module, "__file__", None)
    return name == "__main__" or module is None or _is_users_file(name, file)


def _is_users_file(name: str, file: str | None) -> bool:
    return name.partition(".")[0] != "rllib_pgsl" and bool(file and not file.startswith(_INSTALLED))


def _hash(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def _sources(files: set[str], names: set[str]) -> list[str]:
    """The files, and the user's files that they import, without comments or unused functions."""
    homes = {
        getattr(each, "__dict__", {}).get("__file__"): each for each in [*sys.modules.values()]
    }
    texts: dict[str, str] = {}
    waiting = {file for file in files if file.endswith(".py")}
    whole = set[str]()
    while waiting:
        file = waiting.pop()
        try:
            tree = ast.parse(Path(file).read_bytes())
        except (OSError, SyntaxError):  # Edited or removed since it was imported.
            texts[file] = "unreadable"
            continue
        if names and file in files:
            tree.body = _used(tree.body, names)
        texts[file] = ast.unparse(tree)
        whole |= _users_files(_imports(tree), getattr(homes.get(file), "__package__", None))
        waiting = (waiting | whole) - texts.keys()
    return sorted(texts.values())


def _used(body: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    """A module's statements, less its `__main__` block and the functions that none mentions."""
    body = [each for each in body if not ast.unparse(each).startswith("if __name__ == '__main__'")]
    while True:
        kept = [
            each
            for each in body
            if not isinstance(each, ast.FunctionDef) or each.decorator_list or each.name in names
        ]
        words = set(re.findall(r"\w+", "\n".join(map(ast.unparse, kept))))
        if words <= names:
            return kept
        names = names | words


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            home = "." * node.level + (node.module or "")
            yield home
            yield from (f"{home}{'.' * bool(node.module)}{alias.name}" for alias in node.names)


def _imported_by(value: Any) -> list[str]:
    """What a function imports when it is called."""
    steps = dis.get_instructions(value) if isinstance(value, CodeType) else ()
    return [step.argval for step in steps if step.opname == "IMPORT_NAME"]


def _users_files(modules: Iterable[str], package: str | None = None) -> set[str]:
    files = set()
    for module in modules:
        with suppress(ImportError, ValueError):  # Not a module, or one that is never needed.
            parts = resolve_name(module, package).split(".")
            for depth in range(len(parts)):
                spec = find_spec(".".join(parts[: depth + 1]))
                if not spec or (spec.origin and not _is_users_file(spec.name, spec.origin)):
                    break
                files |= {spec.origin} if spec.origin and spec.has_location else set()
    return files


def _object(value: Any) -> str | None:
    """Text for a value that `_describe` passes over."""
    if isinstance(value, (*_PLAIN, *_COMPOUND, set, frozenset, ModuleType)):
        return None
    if hasattr(value, "shape"):
        if hasattr(value, "iloc"):  # Dated data, which may grow between a run and its predictions.
            return None
        if hasattr(value, "tolist"):
            return _hash([repr(value.tolist())]) if prod(value.shape) > _LARGEST_ARRAY else None
    if hasattr(value, "__wrapped__") or is_users(sys.modules.get(type(value).__module__)):
        return None
    bare = type(value).__repr__ is object.__repr__
    state = getattr(value, "__dict__", None) if bare else None
    weights = [each.tolist() for each in getattr(value, "state_dict", dict)().values()]
    return re.sub(r"0x[0-9a-fA-F]+", "", repr((value, state, weights)))


def _describe(value: Any, seen: dict[int, Any], reached: list[Any]) -> Iterator[str]:
    """Stored ids hold a hash of these lines, so they may never change."""
    reached.append(value)
    if isinstance(value, _PLAIN):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        members = sorted(value, key=repr)
        yield from sorted("".join(_describe(each, seen, reached)) for each in members)
    elif isinstance(value, _COMPOUND):
        if id(value) not in seen:
            seen[id(value)] = value  # Kept, so that no later object gets its id.
            for part in _parts(value):
                yield from _describe(part, seen, reached)
            if not isinstance(value, FunctionType | type):  # Equal constants may or may not be one.
                del seen[id(value)]
    elif hasattr(value, "__wrapped__") and not isinstance(value, ModuleType):
        yield from _describe(value.__wrapped__, seen, reached)
    elif hasattr(value, "shape") and hasattr(value, "tolist"):
        yield repr(value.tolist()) if prod(value.shape) <= _LARGEST_ARRAY else "data"
    elif is_users(sys.modules.get(type(value).__module__)):
        yield from _describe((type(value), getattr(value, "__dict__", None)), seen, reached)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, tuple | list | dict):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if not is_users(sys.modules.get(value.__module__)):
        return [value.__module__, value.__qualname__]
    if isinstance(value, type):
        members = vars(value).items()
        return [value.__bases__, [(k, v) for k, v in members if callable(v) or "__" not in k]]
    names = sorted(_names(value.__code__))
    used = [value.__globals__[name] for name in names if name in value.__globals__]
    modules = [each for each in used if isinstance(each, ModuleType) and is_users(each)]
    used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    captured = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, captured, used]


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)
