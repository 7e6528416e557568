"""The next position for each asset, from a finished run and the latest prices."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import Asset, iso_date
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.market import Market, make_market
from rllib_pgsl.settings.data import IN_MEMORY, DataSettings
from rllib_pgsl.store.ensembles import Ensemble, load_ensembles
from rllib_pgsl.store.folder import RunFolder
from rllib_pgsl.store.replay import Decisions, replay

_LONGEST_CLOSURE = pd.Timedelta(days=10)
_SLACK = pd.Timedelta(days=1)  # For time zones, and a close that is not yet published.


class Prediction(NamedTuple):
    warnings: list[str]
    """Why these are not the positions for the next bar, or not for every asset."""
    assets: dict[str, dict[str, Any]]


def predict(
    folder: RunFolder, source: Any, overrides: dict[str, Any], trust_code: bool
) -> Prediction:
    """Each asset's next position, on `source` or else the run's own, read with `overrides`."""
    folder.summary()
    manifest, ensembles = folder.manifest(), load_ensembles(folder, trust_code)
    reading = _reading(manifest["data"]["reading"], source, overrides)
    if source is None and reading.source == IN_MEMORY:
        raise InputError(f"{folder.path}: it was trained on a pandas object. Give the data again.")
    assets = load_assets(reading.source if source is None else source, reading, fresh=True)
    trained, names = manifest["data"]["assets"], {}
    if len(assets) == len(trained) == 1:
        # A lone asset is named after its file, which a newer download need not be.
        names = {next(iter(trained)): assets[0].name}
        assets = [replace(assets[0], name=next(iter(trained)))]
    _check_frequency(assets, trained)
    for spec in {each.settings.spec for each in ensembles if each.settings.deciding_code}:
        make_market(assets, *spec, check=True)
    decisions = list(replay(ensembles, assets))
    if not decisions:
        raise InputError(_no_decision(ensembles, assets))
    latest = _latest(decisions)

    newest = max(assets, key=lambda asset: asset.bars.index[-1])
    end, staleness = newest.bars.index[-1], _staleness(newest, trained)
    rows = {
        name: _no_position("ended", None)
        for name, facts in trained.items()
        if pd.Timestamp(facts["first_date"]) <= end and name in (reading.assets or trained)
    }
    for asset in assets:
        if end - asset.bars.index[-1] > _longest_wait(asset):
            rows[asset.name] = _no_position("ended", _last_date(asset))
        elif asset.name in latest:
            rows[asset.name] = {"status": "stale" if staleness else "current"} | latest[asset.name]
        else:
            rows[asset.name] = _no_position("untraded", _last_date(asset))
    by_asset = {
        names.get(name, name): row | {"trained_on": name if name in trained else "other assets"}
        for name, row in sorted(rows.items())
    }
    ended = [
        f"{name} ({row['as_of'] or 'not in the data'})"
        for name, row in by_asset.items()
        if row["status"] == "ended"
    ]
    endings = [f"Ended, and so given no position: {', '.join(ended)}."] if ended else []
    return Prediction(staleness + endings, by_asset)


def _reading(stored: dict[str, Any], source: Any, overrides: dict[str, Any]) -> DataSettings:
    """`adjusted` vouches for one source only. `real_jumps` are facts, wherever prices come from."""
    own = source is None or (
        isinstance(source, str | Path)
        and Path(source).resolve() == Path(stored["source"]).resolve()
    )
    kept = {key: value for key, value in stored.items() if own or key != "adjusted"}
    return DataSettings.read(kept | {"end": None} | overrides, "data")


def _staleness(newest: Asset, trained: dict[str, Any]) -> list[str]:
    end, ends = newest.bars.index[-1], f"it ends on {_last_date(newest)}"
    run_end = max((facts["last_date"] for facts in trained.values()), key=pd.Timestamp)
    if end < pd.Timestamp(run_end):
        fault = f"The data is older than the run's: {ends}, and the run's on {run_end}."
    elif (age := pd.Timestamp.now() - end) > _longest_wait(newest):
        fault = f"The data is stale: {ends}, {age.days:,} days ago."
    else:
        return []
    return [f"{fault} These are past positions. Give newer prices for the next ones."]


def _longest_wait(asset: Asset) -> pd.Timedelta:
    """How long a live asset may go without a bar: two bars, or its longest weekend or holiday."""
    gaps = asset.bars.index.to_series().diff()
    return max([2 * gaps.median(), *gaps[gaps <= _LONGEST_CLOSURE].nlargest(1)]) + _SLACK


def _last_date(asset: Asset) -> str:
    return iso_date(asset.bars.index.to_numpy()[-1])


def _latest(decisions: list[Decisions]) -> dict[str, dict[str, Any]]:
    """Each asset's newest decision."""
    market, order = Market.joined([each.market for each in decisions])
    positions = market.positions(np.concatenate([each.levels for each in decisions])[order])
    latest, panel = {}, market.panel
    for each in decisions:
        for asset, probabilities in each.probabilities().items():
            last = panel.columns[asset][-1]
            latest[panel.assets[asset]] = {
                "as_of": iso_date(panel.decided[last]),
                "position": float(positions[last]),
                "probabilities": probabilities,
                "lag": market.settings.lag,
                "fold": each.ensemble.fold,
                "setting": each.ensemble.name,
            }
    return latest


def _no_position(status: str, as_of: str | None) -> dict[str, Any]:
    empty = dict.fromkeys(("position", "probabilities", "lag", "fold", "setting"))
    return {"status": status, "as_of": as_of, **empty}


def _check_frequency(assets: list[Asset], trained: dict[str, Any]) -> None:
    known = [facts["bars_per_year"] for facts in trained.values()]
    for asset in assets:
        if np.abs(np.log(asset.bars_per_year / np.array(known))).min() > np.log(2):
            learned = next(iter(trained.values()))["frequency"]
            raise InputError(
                f"{asset.name}: its bars are {asset.frequency}, and the agents learned on "
                f"{learned} ones. Give bars of the same length."
            )


def _no_decision(ensembles: list[Ensemble], assets: list[Asset]) -> str:
    first = iso_date(min(each.since for each in ensembles))
    return (
        f"{', '.join(asset.name for asset in assets[:3])}: no decision to make. The data must "
        f"reach {first}, when the first agent takes over, with enough bars before for its "
        "features, and be of an asset that an agent trades."
    )
