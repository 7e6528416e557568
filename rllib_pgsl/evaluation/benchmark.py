"""The benchmark: what the verdict measures an agent against."""

from dataclasses import dataclass

import numpy as np

from rllib_pgsl.market.ledger import Ledger

LABELS = {"hold": "buy-and-hold", "momentum": "momentum", "linear": "the linear model"}


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    label: str
    """The name as it reads in a sentence."""
    returns: np.ndarray
    """[calendar] Net, and in excess of cash."""
    positions: np.ndarray | None
    """[cells] None if it does not trade the test's assets, so that no fee or lag touches it."""


def make_benchmark(name: str, ledger: Ledger, positions: dict[str, np.ndarray]) -> Benchmark:
    return Benchmark(name, LABELS.get(name, name), ledger.returns(positions[name]), positions[name])
