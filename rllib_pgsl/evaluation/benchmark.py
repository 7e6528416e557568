"""The benchmark: what the verdict measures an agent against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rllib_pgsl.data.asset import Asset, iso_date
from rllib_pgsl.data.load import load_assets
from rllib_pgsl.errors import InputError
from rllib_pgsl.market.ledger import Ledger
from rllib_pgsl.market.panel import Panel
from rllib_pgsl.settings.data import DataSettings

LABELS = {
    "hold": "buy-and-hold",
    "cash": "cash",
    "equal_risk": "holding at equal risk",
    "sized_hold": "holding with sizing",
    "prior": "the prior",
    "momentum": "momentum",
    "linear": "the linear model",
}
"""The benchmarks that have names. Anything else is a price source."""
DAY = np.timedelta64(1, "D")
LONGEST_HOLIDAY = 10 * DAY


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    label: str
    """The name as it reads in a sentence."""
    returns: np.ndarray
    """[calendar] Net, and in excess of cash."""
    positions: np.ndarray | None
    """[cells] None if it does not trade the test's assets, so that no fee or lag touches it."""


def make_benchmark(
    name: str,
    ledger: Ledger,
    positions: dict[str, np.ndarray],
    prices: Sequence[Asset] | None = None,
    risk_free: float = 0.0,
) -> Benchmark:
    """Cash, one of `positions`, or the equal-weight holding of `prices`, which pays no costs."""
    panel, label = ledger.panel, LABELS.get(name, name)
    if is_price_source(name) and prices:
        check_prices(name, prices, panel)
        cash = (1 + risk_free) ** (1 / panel.dates_per_year) - 1
        return Benchmark(name, label, _holding(prices, _closes(panel), cash), None)
    if name == "cash":
        return Benchmark(name, label, np.zeros(len(panel.calendar)), None)
    if name not in positions:
        offered = ", ".join(each for each in LABELS if each in positions)
        raise InputError(f"benchmark: this run has no '{name}'. Use cash, {offered}, or prices.")
    return Benchmark(name, label, ledger.returns(positions[name]), positions[name])


def is_price_source(name: str) -> bool:
    """Whether a benchmark's prices have to be loaded. Refuses what cannot be a benchmark."""
    if name in ("agent", "random"):
        raise InputError(
            f"benchmark: '{name}' is made from the strategy's own test positions, so no verdict "
            "can be against it. Use hold, cash, another baseline, or a price source."
        )
    return name not in LABELS


def benchmark_prices(name: str, data: DataSettings, fresh: bool = False) -> list[Asset] | None:
    """The assets of a benchmark that is a price source, or None for one that has a name."""
    if not is_price_source(name):
        return None
    shared = data.model_dump(include={"end", "interval", "adjusted", "real_jumps"})
    try:
        return load_assets(name, DataSettings(**shared), fresh=fresh)
    except InputError as error:
        raise InputError(f"benchmark: {error} Or name one of: {', '.join(LABELS)}.") from None


def check_prices(name: str, prices: Sequence[Asset], test: Panel) -> None:
    """Refuse a price source that is coarser than the test's bars, or does not cover them."""
    bar = _usual_gap(test.decided[max(test.columns.values(), key=len)])
    closes = _closes(test)
    oldest = max(bar, min(LONGEST_HOLIDAY, (closes[-1] - closes[0]) / 10))
    covered = np.zeros(len(closes), bool)
    for asset in prices:
        dates, latest = asset.bars.index.to_numpy(), _latest(asset, closes)
        if bar and _usual_gap(dates) > 1.5 * bar:
            raise InputError(
                f"benchmark: the bars of {name} ({asset.frequency}) are coarser than the test's. "
                "Give it prices at least as frequent as the data's."
            )
        covered |= (latest >= 0) & (closes - dates[latest] <= oldest)
    if not covered.all():
        first, last, missing = map(iso_date, (closes[0], closes[-1], closes[covered.argmin()]))
        raise InputError(
            f"benchmark: {name} has no recent price on {missing}, and the test runs from {first} "
            f"to {last}. Give it prices for all of that, or shorten the test."
        )


def _holding(prices: Sequence[Asset], closes: np.ndarray, cash: float) -> np.ndarray:
    """[calendar] The excess return of equal shares in the assets listed on each date."""
    total, listed = np.zeros((2, len(closes) - 1))
    for asset in prices:
        latest = _latest(asset, closes)
        price = asset.bars["price"].to_numpy()[latest]
        trades = (latest[:-1] >= 0) & (latest[:-1] < len(asset.bars) - 1)
        total += np.where(trades, price[1:] / price[:-1] - 1 - cash, 0)
        listed += trades
    return total / np.maximum(listed, 1)


def _closes(test: Panel) -> np.ndarray:
    """[calendar + 1] The test's dates, after the close from which its first return is measured."""
    return np.insert(test.calendar, 0, test.decided[test.decided < test.calendar[0]][-1])


def _latest(asset: Asset, closes: np.ndarray) -> np.ndarray:
    """The index of the asset's last bar as of each close, or -1. A plain date takes in its day."""
    dates = asset.bars.index.to_numpy()
    if (closes == closes.astype("datetime64[D]")).all():
        dates = dates.astype("datetime64[D]")
    return dates.astype(closes.dtype).searchsorted(closes, side="right") - 1


def _usual_gap(dates: np.ndarray) -> np.timedelta64:
    return np.quantile(np.diff(dates), 0.5, method="lower") if len(dates) > 1 else 0 * DAY
