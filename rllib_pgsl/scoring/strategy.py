"""What was handed to `score`: a table of positions, a function of past prices, or a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from rllib_pgsl import plugins
from rllib_pgsl.data.asset import Asset
from rllib_pgsl.errors import InputError
from rllib_pgsl.scoring.function import call_strategy
from rllib_pgsl.scoring.matching import Given, on_bars
from rllib_pgsl.scoring.reading import read_positions
from rllib_pgsl.scoring.settings import ScoreSettings, in_use
from rllib_pgsl.settings.data import IN_MEMORY, FileSettings
from rllib_pgsl.settings.experiment import Settings
from rllib_pgsl.store.folder import RunFolder, judged_settings
from rllib_pgsl.store.integrity import whole_table

_CODE = re.compile(r"(.+\.py|[\w.]{2,}):\w+")


@dataclass(frozen=True, eq=False)
class Strategy:
    name: str
    source: str
    """Where it came from, for the report."""
    positions: Any
    """A path, a pandas object or a function."""
    inherited: dict[str, Any] = field(default_factory=dict)
    """The settings of the run whose decisions these are."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Any) -> "Strategy":
        if isinstance(given, pd.DataFrame | pd.Series):
            return cls("positions", IN_MEMORY, given)
        if callable(given):
            name = getattr(given, "__name__", "").strip("<>") or "function"
            return cls(name, f"the function {name}", given)
        if not isinstance(given, str | Path) or given == "":
            raise InputError(
                "positions: expected a path, a pandas object with dates or a function, not "
                f"{'empty text' if isinstance(given, str) else type(given).__name__}."
            )
        path = Path(given).expanduser()
        if _CODE.fullmatch(str(given)) and not path.exists():
            code = plugins.reference(str(given))
            return cls(plugins.short_name(code), code, plugins.resolve(code))
        if path.suffix == ".py":
            raise InputError(f"{given}: name the function too, as in {given}:strategy.")
        if RunFolder(path).begun:
            return cls._of_run(RunFolder(path.resolve()))
        return cls(path.resolve().stem, str(path.resolve()), given)

    @classmethod
    def _of_run(cls, folder: RunFolder) -> "Strategy":
        summary, manifest = folder.summary(), folder.manifest()
        decisions = whole_table(folder, summary, "decisions")
        if decisions.empty:
            raise InputError(
                f"{folder.path}: it is from before runs kept decisions.csv. Run its experiment "
                "again in that folder, which writes the table from the stored trials."
            )
        settings = in_use(
            judged_settings(manifest, summary) | {"data": manifest["data"]["reading"]}
        )
        sharpe = f"{summary['test_sharpe']:z.2f}"
        note = f"These are the decisions of {folder.path}, where the Sharpe ratio was {sharpe}."
        levels = decisions.drop(columns="position")
        return cls(f"{folder.path.name}-scored", str(folder.path), levels, settings, (note,))

    def decide(
        self, assets: Sequence[Asset], settings: Settings, own: ScoreSettings
    ) -> tuple[Given, list[str]]:
        """The values on each asset's bars, and notes on how they were come by."""
        if callable(self.positions):
            if own.file != FileSettings():
                raise InputError(f"file: {self.name} is a function, so no file is read. Remove it.")
            checked = "The function did not look ahead in the prices given to it, on sampled dates."
            return call_strategy(self.positions, self.name, assets, own.per_asset), [checked]
        if own.per_asset:
            raise InputError("per_asset: it is for a function, and these are positions. Remove it.")
        sized = settings.market.sized
        found, unread = read_positions(self.positions, assets, own.file, settings.data, sized)
        given, doubts = on_bars(found, assets, own.gaps == "hold")
        return given, [*self.notes, *unread, *doubts]
