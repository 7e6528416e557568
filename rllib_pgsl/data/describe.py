"""What was read, in a form that can be printed or written as JSON."""

from collections.abc import Iterable
from typing import Any

from rllib_pgsl.data.asset import Asset, iso


def describe(assets: Iterable[Asset]) -> dict[str, Any]:
    return {"assets": {asset.name: _summary(asset) for asset in assets}}


def _summary(asset: Asset) -> dict[str, Any]:
    ends = asset.bars["price"].iloc[[0, -1]]
    first_date, last_date = iso(ends.index)
    given = {name: getattr(asset, name) for name in ("group", "fee_bps", "borrow_bps")}
    if asset.joined:
        given["joined"] = {name: int(asset.bars[name].count()) for name in asset.joined}
    return {
        "rows": len(asset.bars),
        "first_date": first_date,
        "first_price": float(ends.iloc[0]),
        "last_date": last_date,
        "last_price": float(ends.iloc[1]),
        "price_column": asset.price_column,
        "unused_columns": list(asset.unused_columns),
        "frequency": asset.frequency,
        "bars_per_year": asset.bars_per_year,
        "dropped": dict(asset.dropped),
        "warnings": list(asset.warnings),
        **{name: value for name, value in given.items() if value is not None},
    }
