"""What a finished sweep hands over to be judged."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rllib_pgsl.market.ledger import Ledger


@dataclass(frozen=True, eq=False)
class Evidence:
    ledger: Ledger
    """The test periods of all folds, stitched."""
    assets: list[str]
    """Names, in the ledger's order."""
    starts: np.ndarray
    """[assets] The date of the close from which each asset's first test return is measured."""
    fold: np.ndarray
    """[rows] The fold in force at each decision."""
    decisions: dict[str, np.ndarray]
    """[rows] Positions decided by `agent`, and by the baselines `hold`, `momentum` and `linear`."""
    valid_returns: list[pd.DataFrame]
    """For each tested fold with a validation period: the portfolio's net returns there, by date,
    with a column for each setting that the fold could have chosen."""
    test_returns: pd.DataFrame
    """The portfolio's stitched net test returns, by date, for each setting scored in every fold."""
    methods: dict[str, str]
    """Each setting's method."""
    trials: int
    """How many settings a fold tried, pruned and diverged ones included. Seeds do not count."""
