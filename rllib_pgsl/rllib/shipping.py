"""Getting large things to and from trials without putting them in Tune's configs and logs."""

import sys
from collections.abc import Callable
from typing import Any

import ray
from ray import cloudpickle

from rllib_pgsl import plugins
from rllib_pgsl.fingerprint import is_users
from rllib_pgsl.rllib.internals import pickling_for_ray
from rllib_pgsl.rllib.runtime import start_ray


class Shipped:
    """A value in Ray's object store. Calling it fetches the value, on any node."""

    def __init__(self, value: Any) -> None:
        self.reference = ray.put(value)

    def __call__(self) -> Any:
        return ray.get(self.reference)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Shipped":
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Tune also pickles configs for its own records, which would pin the value for ever."""
        return {"reference": self.reference if pickling_for_ray() else None}

    def release(self) -> None:
        """Tune keeps every trial's config, so the value is not freed unless we let go of it."""
        self.reference = None

    def __repr__(self) -> str:
        return "(in the object store)"


class Attachment:
    """Arrays inside a trial's result. The driver takes them out, so Tune never keeps them."""

    def __init__(self, arrays: Any) -> None:
        self._arrays = arrays

    def take(self) -> Any:
        arrays, self._arrays = self._arrays, None
        return arrays


def share(**env_config: Any) -> dict[str, Shipped]:
    """An `env_config` for which prices are read once, here, and reach every node of a cluster."""
    from rllib_pgsl.market.factory import load_periods

    periods = load_periods(**env_config)
    start_ray()
    return {"periods": Shipped(periods)}


def portable(reference: str) -> Callable[..., Any]:
    """A user's code, set to travel by value: workers may not have the file that it came from."""
    code = plugins.resolve(reference)
    module = sys.modules.get(code.__module__)
    if module and is_users(module):
        cloudpickle.register_pickle_by_value(module)
    return code
