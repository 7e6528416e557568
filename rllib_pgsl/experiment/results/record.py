"""The decisions that a folder has on record. An update adds to them, and never changes one."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import iso_date
from rllib_pgsl.market.ledger import Ledger
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.integrity import whole_table

_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Record:
    """A replay can differ from it: by another machine's rounding, or by a bar that came late."""

    returns: pd.DataFrame
    decisions: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, folder: RunFolder) -> "Record":
        """A table that was deleted is empty, and so is made again."""
        returns, decisions = (
            whole_table(folder, folder.summary(), name)
            if folder.has(f"{name}.csv")
            else pd.DataFrame()
            for name in ("returns", "decisions")
        )
        return cls(returns, decisions)

    def keep(
        self, ledger: Ledger, levels: np.ndarray, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """[cells] The levels and positions of a replay, with those on record in their place."""
        panel, replayed = ledger.panel, ledger.settle(positions)[0]
        names = pd.Categorical.from_codes(panel.asset, list(panel.assets))
        held = _lookup(self.returns, "position", names, panel.earned)
        decided = _lookup(self.decisions, "level", names, panel.decided)
        if (differ := abs(held - replayed) > _ROUNDING).any():
            first = differ.argmax()
            self.notes.append(
                f"A replay now differs from {differ.sum():,} positions on record, first for "
                f"{names[first]} on {iso_date(panel.decided[first])}. The record is kept."
            )
        # A decision is final once it has earned a return.
        return (
            np.where(np.isnan(held + decided), levels, decided),
            np.where(np.isnan(held) | (held == replayed), positions, held),
        )


def _lookup(
    table: pd.DataFrame, column: str, names: pd.Categorical, dates: np.ndarray
) -> np.ndarray:
    """[cells] NaN where the table has no row."""
    if table.empty:
        return np.full(len(dates), np.nan)
    known = pd.MultiIndex.from_arrays([table["asset"], table["date"].dt.as_unit("us")])
    rows = known.get_indexer(pd.MultiIndex.from_arrays([names, dates]))
    return np.append(table[column].to_numpy(float), np.nan)[rows]
