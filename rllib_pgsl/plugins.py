"""Users' own code, named as `file.py:name` or `package.module:name`."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable
from functools import cache, partial
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from rllib_pgsl.errors import InputError, did_you_mean

# Objects handed over in Python. A lambda or a notebook's function has no importable name.
_given: dict[str, Callable[..., Any]] = {}


def reference(code: Any) -> Any:
    """The text that stands for `code` in settings, with a file's path made absolute."""
    if callable(code):
        name = f"{code.__module__}:{getattr(code, '__qualname__', type(code).__name__)}"
        spellings = (f"{name}#{copy}" if copy else name for copy in count())
        return next(text for text in spellings if _given.setdefault(text, code) is code)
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
    home, code = text.rpartition(":")[0], resolve(text)
    if home.endswith(".py"):
        return _digest(Path(home).read_bytes())
    bound: list[Any] = [cell.cell_contents for cell in getattr(code, "__closure__", None) or ()]
    if isinstance(code, partial):
        bound, code = [*code.args, *code.keywords.values()], code.func
    try:
        source = inspect.getsource(code)
    except (OSError, TypeError):  # Typed at a prompt.
        source = str(getattr(getattr(code, "__code__", None), "co_code", ""))
    constants = [each for each in bound if isinstance(each, int | float | str | tuple)]
    return _digest(f"{source}{constants}".encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@cache
def _run_file(path: str, source: bytes) -> ModuleType:
    module = ModuleType(f"pgsl_plugin_{_digest(source)}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module
