"""Users' own code, named as `file.py:name` or `package.module:name`."""

import hashlib
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from rllib_pgsl.errors import InputError, did_you_mean
from rllib_pgsl.fingerprint import Fingerprint, fingerprint, is_users

Code = Callable[..., Any]

# Objects handed over in Python. A lambda or a notebook's function has no importable name.
_given: dict[str, Code] = {}
_pinned: ContextVar[dict[str, tuple[Code, Fingerprint]] | None] = ContextVar("pinned", default=None)


def reference(code: Any) -> Any:
    """The text that stands for `code` in settings, with a file's path made absolute."""
    if callable(code):
        name = f"{_home(code)}:{getattr(code, '__qualname__', type(code).__name__)}"
        spellings = (f"{name}#{copy}" if copy else name for copy in count())
        return next(text for text in spellings if _given.setdefault(text, code) is code)
    if isinstance(code, str):
        home, _, name = code.rpartition(":")
        if not home or not name:
            raise ValueError(f"write '{code}' as file.py:name or package.module:name.")
        if home.endswith(".py"):
            return f"{Path(home).expanduser().resolve()}:{name}"
    return code


def short_name(text: str) -> str:
    return text.rpartition(":")[2].partition("#")[0]


def resolve(text: str) -> Code:
    return _load(text)[0]


def version(text: str) -> Fingerprint:
    return _load(text)[1]


def identity(text: str) -> str:
    """What stands for the code in a setting's id. The manifest holds the whole fingerprint.

    Plug-ins of one run that would get the same text, such as two closures, are numbered.
    """
    name, (code, own) = short_name(text), _load(text)
    alike = [
        other
        for each, (other, its) in (_pinned.get() or {}).items()
        if (short_name(each), its.values) == (name, own.values)
    ]
    place = alike.index(code) if alike else 0
    return f"{name}@{own.values}{f'#{place}' if place else ''}"


def was_given(text: str) -> bool:
    """Whether the code itself was handed over in this process."""
    return text in _given


def location(text: str) -> str:
    """Where the code would be loaded from, found without running any of it."""
    home = text.rpartition(":")[0]
    if home.endswith(".py"):
        return home
    if home == "__main__":
        return getattr(sys.modules[home], "__file__", "")
    try:
        spec = find_spec(home.partition(".")[0])  # A dotted name would import its parents.
    except (ImportError, ValueError):
        return ""
    return (spec.origin or str([*(spec.submodule_search_locations or ())])) if spec else ""


@contextmanager
def pinned() -> Iterator[None]:
    """Inside, each name keeps the code that it first had, even if its file is saved meanwhile."""
    token = _pinned.set({})
    try:
        yield
    finally:
        _pinned.reset(token)


def _load(text: str) -> tuple[Code, Fingerprint]:
    known = _pinned.get()
    known = {} if known is None else known
    if text not in known:
        code = _given.get(text) or _find(text)
        known[text] = code, fingerprint(code)
    return known[text]


def _home(code: Code) -> str:
    """A function from a lone file is named by that file, so that the command can find it too."""
    module = sys.modules.get(code.__module__)
    file = getattr(module, "__file__", None)
    alone = module and is_users(module) and not module.__package__
    return (
        str(Path(file).resolve())
        if file and alone and code.__module__ != "__main__"
        else code.__module__
    )


def _find(text: str) -> Code:
    home, name = text.rpartition(":")[0], short_name(text)
    try:
        if home.endswith(".py"):
            module = _run_file(home, Path(home).read_bytes())
        else:
            module = importlib.import_module(home)
    except Exception as error:
        raise InputError(f"{home} cannot be loaded: {type(error).__name__}: {error}") from error
    if callable(getattr(module, name, None)):
        return getattr(module, name)
    if home == "__main__" or "<" in name:
        raise InputError(
            f"'{name}' was defined inside a script or notebook, and is not here. Go on from there, "
            "or keep such functions at the top level of a file of their own."
        )
    names = [key for key, value in vars(module).items() if callable(value)]
    raise InputError(f"{home} defines no '{name}'. {did_you_mean(name, names)}")


@cache
def _run_file(path: str, source: bytes) -> ModuleType:
    module = ModuleType(f"pgsl_plugin_{hashlib.sha256(path.encode() + source).hexdigest()[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module
