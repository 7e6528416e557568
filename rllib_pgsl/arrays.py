"""Named arrays, the form in which weights, curves and checkpoints travel and are stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


def section(arrays: Mapping[str, np.ndarray], name: str) -> Arrays:
    """The entries called `name/...`, without that prefix."""
    start = f"{name}/"
    return {key.removeprefix(start): each for key, each in arrays.items() if key.startswith(start)}


def prefixed(name: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{name}/{key}": each for key, each in arrays.items()}


def means(arrays: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(sum(each)) / len(each) for name, each in arrays.items()}
