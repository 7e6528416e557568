"""The data of an update: the run's own history, and what a source adds to it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import Asset, iso_date, listing
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.errors import InputError
from rllib_pgsl.settings.data import IN_MEMORY, DataSettings
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.history import is_history_of, last_bar, load_history
from rllib_pgsl.store.integrity import whole_table
from rllib_pgsl.store.reading import check_frequency
from rllib_pgsl.store.splicing import changed_return, named_as, spliced

_FEWEST_FOR_FREQUENCY = 20


class Intake(NamedTuple):
    before: list[Asset]
    after: list[Asset]
    notes: list[str]

    @property
    def new_bars(self) -> int:
        """Of all assets together."""
        return sum(len(each.bars) for each in self.after) - sum(len(e.bars) for e in self.before)


def take_in(folder: RunFolder, given: Sequence[Asset]) -> Intake:
    """The run's assets with their new bars, and any asset that has listed since."""
    trained = folder.manifest()["data"]["assets"]
    by_name = {asset.name: asset for asset in named_as(given, [*trained])}
    if not by_name.keys() & trained.keys():
        raise InputError(
            f"The data has {listing([*by_name])}, and none of the run's assets, which are "
            f"{listing([*trained])}."
        )
    history = load_history(folder)
    before, notes = (history, []) if history else _recovered(folder, by_name)
    end, stored = last_bar(before), {asset.name: asset for asset in before}
    others = [asset for name, asset in by_name.items() if name not in stored]
    # Another asset with a past would rewrite the portfolio's, and another group the features.
    listed = [
        replace(each, groups=before[0].groups)
        for each in others
        if each.bars.index[0] >= end and each.group in (None, *before[0].groups)
    ]
    shared = [(stored[name], by_name[name]) for name in stored if name in by_name]
    unmatched = [new for old, new in shared if new.bars.index[0] == old.bars.index[-1]]
    check_frequency(
        [e for e in listed + unmatched if len(e.bars) >= _FEWEST_FOR_FREQUENCY], trained
    )
    after = stored | {old.name: spliced(old, new) for old, new in shared}
    after |= {each.name: each for each in listed}

    def terms(asset: Asset) -> tuple[Any, ...]:
        return asset.group, asset.fee_bps, asset.borrow_bps

    remarks = {
        "Newly listed, and traded once their features are ready": [each.name for each in listed],
        "Left out, as they have a past or a group that the run had not. Only a new run can add "
        "them": [each.name for each in others if each.name not in after],
        "Not in the data, and so given no new bars": [
            name for name in stored if name not in by_name
        ],
        "Bars from before the run's first are left out for": [
            old.name for old, new in shared if new.bars.index[0] < old.bars.index[0]
        ],
        "The asset table has changed, and the run's own group and costs are kept for": [
            old.name for old, new in shared if terms(old) != terms(new)
        ],
        "Bars came late, dated on or before the run's last, and join the portfolio's past for": [
            name
            for name, old in stored.items()
            if (after[name].bars.index[len(old.bars) :] <= end).any()
        ],
        "The only bar in common has another price, which is taken for a rescaling, for": [
            new.name
            for new in unmatched
            if new.bars["price"].iloc[0] != stored[new.name].bars["price"].iloc[-1]
        ],
    }
    notes += [f"{remark}: {listing(names)}." for remark, names in remarks.items() if names]
    return Intake(before, [after[name] for name in sorted(after)], notes)


def _recovered(folder: RunFolder, given: dict[str, Asset]) -> tuple[list[Asset], list[str]]:
    """The history of a folder that stores none: from the data, or else from the run's source."""
    data = folder.manifest()["data"]
    trained, reading = data["assets"], DataSettings.read(data["reading"], "data")
    cut = _as_then(given, trained)
    if is_history_of(folder, cut):
        return cut, []
    if reading.source != IN_MEMORY:
        with suppress(InputError):
            own = named_as(load_assets(reading.source, reading), [*trained])
            if is_history_of(folder, own := _as_then({e.name: e for e in own}, trained)):
                return own, []
    _refuse_other_history(folder, {each.name: each for each in cut})
    return cut, [
        "The folder stored no bars, and these are not the run's own to the last digit. Their "
        "returns agree over the test period. Earlier ones and other columns could not be checked."
    ]


def _as_then(assets: dict[str, Asset], trained: dict[str, Any]) -> list[Asset]:
    """The run's assets among these, between the dates that it had."""
    return [
        replace(
            assets[name],
            bars=assets[name].bars.loc[
                pd.Timestamp(facts["first_date"]) : pd.Timestamp(facts["last_date"])
            ],
            bars_per_year=facts["bars_per_year"],
        )
        for name, facts in trained.items()
        if name in assets
    ]


def _refuse_other_history(folder: RunFolder, cut: dict[str, Asset]) -> None:
    """Holding's returns in returns.csv are all that such a folder knows of its prices."""
    manifest, returns = folder.manifest(), whole_table(folder, folder.summary(), "returns")
    advice = "The folder stores no bars, so this update needs the run's whole history, unchanged."
    for name, facts in manifest["data"]["assets"].items():
        held = returns[returns["asset"] == name].set_index("date")["hold_return"]
        if name in cut and len(cut[name].bars) and len(held):
            cash = (1 + manifest["settings"]["market"]["risk_free"]) ** (1 / facts["bars_per_year"])
            growth = np.append(1, (held.to_numpy() + cash)[1:].cumprod())  # The first pays a fee.
            prices = pd.Series(growth / growth[-1] * facts["last_price"], held.index)
            if change := changed_return(prices, cut[name].bars["price"]):
                raise InputError(f"{name}: {change}. {advice}")
        if (rows := len(cut[name].bars) if name in cut else 0) != facts["rows"]:
            raise InputError(
                f"{name}: the data has {rows:,} bars from {facts['first_date']} to "
                f"{facts['last_date']}, and the run had {facts['rows']:,}. {advice}"
            )


def last_date(assets: Sequence[Asset]) -> str:
    return iso_date(last_bar(assets).to_datetime64())
