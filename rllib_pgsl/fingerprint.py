"""A hash of what a user's function does, so that two versions of it are never mixed.

It follows the names that the function uses into the user's other functions, classes and
constants. Comments, line numbers and unrelated code do not count.
"""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from math import prod
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))
_LARGEST_ARRAY = 100  # A larger one is data, which may grow between a run and its predictions.
_COMPOUND = (tuple, list, dict, partial, MethodType, CodeType, FunctionType, type)
PYTHON = sys.implementation.cache_tag
"""Bytecode differs between Pythons, so a fingerprint starts with this."""


def fingerprint(code: Any) -> str:
    text = "\n".join(_describe(code, {}))
    return f"{PYTHON}:{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def is_users(module: ModuleType | None) -> bool:
    """Not part of Python, of an installed package, or of this one."""
    name, file = getattr(module, "__name__", ""), getattr(module, "__file__", None)
    if name.partition(".")[0] == "rllib_pgsl":
        return False
    return name == "__main__" or module is None or bool(file and not file.startswith(_INSTALLED))


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    if isinstance(value, str | bytes | int | float | complex | None):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted("".join(_describe(each, seen)) for each in value)
    elif isinstance(value, _COMPOUND):
        if id(value) not in seen:
            seen[id(value)] = value  # Kept, so that no later object gets its id.
            for part in _parts(value):
                yield from _describe(part, seen)
            if not isinstance(value, FunctionType | type):  # Equal constants may or may not be one.
                del seen[id(value)]
    elif hasattr(value, "__wrapped__") and not isinstance(value, ModuleType):
        yield from _describe(value.__wrapped__, seen)
    elif hasattr(value, "shape") and hasattr(value, "tolist"):
        yield repr(value.tolist()) if prod(value.shape) <= _LARGEST_ARRAY else "data"
    elif is_users(sys.modules.get(type(value).__module__)):
        yield from _describe((type(value), getattr(value, "__dict__", None)), seen)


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
