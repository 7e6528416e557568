"""Adds newer bars to a stored history, which stays as it is to the last bit.

A vendor rescales adjusted prices at each dividend. The stored ones keep their scale, and the new
bars are brought to it, so no past feature or position can move.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rllib_pgsl.data.asset import Asset, iso_date
from rllib_pgsl.errors import InputError

JOIN_WARNING = "data.join."
_NOISE = 1e-5  # Of a number in single precision, or with six significant digits.
_ORIGINAL_BARS = 50  # Bars that were added later are scaled, and no longer show their rounding.


def spliced(stored: Asset, given: Asset) -> Asset:
    """`stored`, and then the later bars of `given`. An InputError if they differ on the past."""
    old, new = stored.bars, given.bars
    if set(old) != set(new):
        raise InputError(
            f"{stored.name}: its columns are {', '.join(new)}, and the run's are {', '.join(old)}. "
            "Give the same data.join and data.extra_columns."
        )
    if new.index[-1] < old.index[0]:
        return stored
    if new.index[0] > old.index[-1]:
        raise InputError(
            f"{stored.name}: the data starts on {_day(new.index[0])}, after the run's last bar, so "
            f"bars or a dividend may lie between. Give data from {_day(old.index[-1])} or before."
        )
    if change := changed_return(old["price"], new["price"]):
        raise InputError(f"{stored.name}: {change}. {_way_on(stored)}")
    shared = old.index.intersection(new.index)
    if shared.empty:
        raise InputError(f"{stored.name}: it has no date in common with the run's bars.")
    scale = old["price"].loc[shared] / new["price"].loc[shared]
    later = new.loc[new.index > old.index[-1], list(old)].astype(float)
    for name in old:
        later[name] *= scale.iloc[-1] ** (
            1 if name == "price" else _power(stored, given, name, scale)
        )
    bars = pd.concat([old, later.set_axis(later.index.as_unit("us"))]) if len(later) else old
    # A reading of recent bars knows nothing of the gaps in earlier ones.
    earlier = stored.warnings if new.index[0] > old.index[0] else ()
    kept = [each for each in earlier if not each.startswith(JOIN_WARNING)]
    return replace(stored, bars=bars, warnings=tuple(dict.fromkeys((*kept, *given.warnings))))


def changed_return(old: pd.Series, new: pd.Series) -> str | None:
    """The first return that differs by more than the rounding of two series of prices, in words."""
    rounding = _rounding(old.iloc[:_ORIGINAL_BARS]), _rounding(new)
    span = slice(max(old.index[0], new.index[0]), min(old.index[-1], new.index[-1]))
    # A bar that only one of them has is no change if it repeats the price before.
    both = pd.concat([old, new], axis=1, sort=True).ffill().loc[span]
    prices = both.to_numpy()
    if len(prices) < 2:
        return None
    rescaled = np.mean(prices[:, 0] == prices[:, 1]) < 0.9
    slack = _NOISE + rescaled * (rounding / prices).sum(1)
    growth = prices[1:] / prices[:-1]
    changed = np.flatnonzero(abs(np.log(growth[:, 0] / growth[:, 1])) > slack[1:] + slack[:-1])
    if not len(changed):
        return None
    date, (was, now) = both.index[changed[0] + 1], growth[changed[0]] - 1
    more = f" {len(changed) - 1:,} later ones differ too" * (len(changed) > 1)
    if date not in old.index:
        return f"the data has a bar on {_day(date)}, and the run has none"
    if date not in new.index:
        return f"the run has a bar on {_day(date)}, and the data has none"
    return f"the return on {_day(date)} was {was:.4%}, and is now {now:.4%}{more and '.'}{more}"


def named_as(assets: Sequence[Asset], names: Sequence[str]) -> list[Asset]:
    """A lone asset is named after its file, which a newer download need not be."""
    return [replace(assets[0], name=names[0])] if len(assets) == len(names) == 1 else list(assets)


def _power(stored: Asset, given: Asset, name: str, scale: pd.Series) -> int:
    """How a column was rescaled with the price: not at all, as a high is, or as a volume is."""
    old, new = stored.bars[name].loc[scale.index], given.bars[name].loc[scale.index]
    of_prices = sum(
        _rounding(each.bars["price"].iloc[:bars]) / each.bars["price"].loc[scale.index]
        for each, bars in ((stored, _ORIGINAL_BARS), (given, None))
    )
    same = (old.isna() & new.isna()) | (abs(new - old) <= _NOISE * abs(old))
    if name in stored.joined:  # Its source may hold recent values only.
        same |= new.ffill().isna() & new.notna().any()
    if same.all():
        return 0
    fits = [same]
    for power in (1, -1) if (scale != 1).any() else ():
        slack = _rounding(stored.bars[name].iloc[:_ORIGINAL_BARS]) + _rounding(new) * scale**power
        slack += (2 * _NOISE + of_prices) * abs(old)
        fits.append((old.isna() & new.isna()) | (abs(new * scale**power - old) <= slack))
        # Whole numbers leave so much slack that any small change would pass for a rescaling.
        if fits[-1].all() and abs(new * scale**power - old).sum() < abs(new - old).sum():
            return power
    differs = ~max(fits, key=lambda each: each.sum() * (not each.all()))
    # Recent bars need a first one to join on, and only its price is used.
    differs.iloc[0] &= given.bars.index[0] <= stored.bars.index[0]
    if not differs.any():
        return 0
    date = differs.idxmax()
    advice = f" If it is published late, the run needed data.join.{name}.lag." * (
        name in stored.joined
    )
    raise InputError(
        f"{stored.name}: '{name}' on {_day(date)} was {old[date]:.6g}, and is now {new[date]:.6g}."
        f"{advice} {_way_on(stored)}"
    )


def _rounding(values: pd.Series) -> float:
    """The last decimal place that the values use, or 0 if they are not rounded."""
    known = values.dropna().to_numpy(float)
    for places in range(9):
        if len(known) and np.isclose(known, known.round(places), rtol=1e-13, atol=0).mean() > 0.9:
            # Only large prices are rounded to less than cents. Small ones are just round.
            return min(10.0**-places, max(0.01, float(np.median(abs(known))) / 1000))
    return 0.0


def _way_on(stored: Asset) -> str:
    return (
        "The past is never rewritten. To keep the run's history and take only later bars, add "
        f"--set start={_day(stored.bars.index[-1])}. To use the revised one, make a new run."
    )


def _day(date: pd.Timestamp) -> str:
    return iso_date(date.to_datetime64())
