"""A finished run, as the report's sections see it."""

from pathlib import Path
from typing import Any

import pandas as pd

from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.integrity import whole_table


class Run:
    def __init__(self, path: Path, summary: dict[str, Any]) -> None:
        self._folder = RunFolder(path)
        self._tables: dict[str, pd.DataFrame] = {}
        self.manifest = self._folder.manifest()
        self.summary = summary
        self.tested = [period for period in summary["periods"] if period["test_decisions"]]
        """The folds that have a test period, in order."""

    def table(self, name: str) -> pd.DataFrame:
        """Read once, however many sections ask."""
        if name not in self._tables:
            self._tables[name] = whole_table(self._folder, self.summary, name)
        return self._tables[name]

    def in_tested_folds(self, name: str) -> pd.DataFrame:
        """A table without the final refit, which has no part in the verdict."""
        table = self.table(name)
        return table[table["fold"].isin([period["fold"] for period in self.tested])]

    @property
    def per_asset(self) -> bool:
        """Whether each asset has an agent of its own."""
        return len(self.tested[-1]["chosen"]) > 1

    @property
    def validated(self) -> bool:
        return any(period["valid_decisions"] for period in self.tested)
