"""The work that every trainer is given, and the one function that scores them all."""

from functools import cached_property

import numpy as np

from rllib_pgsl.data.load import load_assets
from rllib_pgsl.learning.greedy import decide
from rllib_pgsl.learning.network import Network
from rllib_pgsl.market.rows import Scaler, make_rows
from rllib_pgsl.settings.data import DataSettings
from rllib_pgsl.settings.market import FeatureSettings, MarketSettings
from rllib_pgsl.settings.training import Training

PAPER_BARS, PAPER_STEPS = 1665, 1653
HIDDEN = (64, 64)
MARKET = {"reward": "scaled_return", "fee_bps": 0}
_UNSEEN = {"bars": 30_000, "seed": 1000}


def planted(bars, seed=0):
    return f"synthetic:planted?bars={bars}&seed={seed}"


def _rows(source):
    assets = load_assets(source, DataSettings())
    rows = make_rows(assets, FeatureSettings(), MarketSettings(**MARKET))
    return rows.settled(None, rows.decided[-1])


class Problem:
    """A planted market to train on, and a long fresh one to be scored on."""

    def __init__(self, folder, bars, seed=0):
        self.source = planted(bars, seed)
        rows = _rows(self.source)
        self._scaler = Scaler.fit(rows.features)
        self.tables = str(folder / f"planted-{bars}-{seed}.npz")
        rows.market(self._scaler).save(self.tables)

    @cached_property
    def _unseen(self):
        rows = _rows(planted(**_UNSEEN))
        return rows, rows.market(self._scaler)

    @property
    def optimum(self):
        """The true rule's Sharpe: the bar to be earned follows the sign of the newest return."""
        rows, _ = self._unseen
        newest = rows.features[:, rows.feature_names.index("return_0")]
        return float(rows.ledger.sharpe(np.sign(newest)))

    def score(self, weights):
        """Each agent's Sharpe of argmax actions, unseen."""
        _, market = self._unseen
        arrays = {name: np.float32(each) for name, each in weights.items()}
        network = Network.restored(Training(hidden=HIDDEN), market, arrays)
        return market.ledger.sharpe(decide(network, market)).tolist()
