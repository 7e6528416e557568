"""Users' own code, named as `file.py:name` or `package.module:name`."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from rllib_pgsl.errors import InputError, did_you_mean

# Objects handed over in Python. A lambda or a notebook's function has no importable name.
_given: dict[str, Callable[..., Any]] = {}


def reference(code: Any) -> Any:
    """The text that stands for `code` in settings, with a file's path made absolute."""
    if callable(code):
        text = f"{code.__module__}:{getattr(code, '__qualname__', type(code).__name__)}"
        if _given.get(text, code) is not code and text.endswith("<lambda>"):
            text += f"-{_source_hash(code)}"
        _given[text] = code
        return text
    if isinstance(code, str):
        home, _, name = code.rpartition(":")
        if not home or not name:
            raise ValueError(f"write '{code}' as file.py:name or package.module:name.")
        if home.endswith(".py"):
            return f"{Path(home).expanduser().resolve()}:{name}"
    return code


def resolve(text: str) -> Callable[..., Any]:
    if text in _given:
        return _given[text]
    home, _, name = text.rpartition(":")
    try:
        if home.endswith(".py"):
            module = _run_file(home, Path(home).read_bytes())
        else:
            module = importlib.import_module(home)
    except Exception as error:
        raise InputError(f"{home} cannot be loaded: {type(error).__name__}: {error}") from error
    if not callable(getattr(module, name, None)):
        names = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(f"{home} defines no '{name}'. {did_you_mean(name, names)}")
    return getattr(module, name)


def fingerprint(text: str) -> str:
    """Changes when the code does, so that a resumed run never mixes two versions of it."""
    home = text.rpartition(":")[0]
    code = resolve(text)
    return _digest(Path(home).read_bytes()) if home.endswith(".py") else _source_hash(code)


def _source_hash(code: Callable[..., Any]) -> str:
    try:
        return _digest(inspect.getsource(code).encode())
    except (OSError, TypeError):  # Typed at a prompt, or compiled.
        compiled = getattr(code, "__code__", None)
        return _digest(compiled.co_code if compiled else b"")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@cache
def _run_file(path: str, source: bytes) -> ModuleType:
    module = ModuleType(f"pgsl_plugin_{_digest(source)}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module
