"""A finished run, as the report's sections see it."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from rllib_pgsl.evaluation.benchmark import LABELS
from rllib_pgsl.store.folder import RunFolder, judged_settings
from rllib_pgsl.store.integrity import whole_table


class Run:
    def __init__(self, path: Path, summary: dict[str, Any]) -> None:
        folder = RunFolder(path)
        self.manifest, self.summary = folder.manifest(), summary
        self.settings = judged_settings(self.manifest, summary)
        self.table = cache(partial(whole_table, folder, summary))
        self.benchmark = LABELS.get(summary["benchmark"], summary["benchmark"])
        self.scored = "scored" in summary
        """Whether it is of a user's own positions, and so has no folds and nothing trained."""
        self.subject = "strategy" if self.scored else "agent"
        self.tested = [period for period in summary["periods"] if period["test_decisions"]]
        """The folds that have a test period, in order."""
        self.per_asset = any(len(period["chosen"]) > 1 for period in self.tested[-1:])
        """Whether each asset has an agent of its own."""
        self.validated = any(period["valid_decisions"] for period in self.tested)
        self.kept_prior = sum(period["chosen"] == ["prior"] for period in self.tested)
        """How many of them preferred the unchanged prior to every trained setting."""

    @property
    def shuffled_fold(self) -> dict[str, Any]:
        """The fold that the shuffles are of: the last tested one, until an update adds more."""
        folds = set(self.table("shuffles").get("fold", ()))
        return next((each for each in self.tested if each["fold"] in folds), self.tested[-1])

    def in_tested_folds(self, name: str) -> pd.DataFrame:
        """A table without the final refit, which has no part in the verdict."""
        table = self.table(name)
        return table[table["fold"].isin([period["fold"] for period in self.tested])]
