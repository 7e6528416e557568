"""Whether the numbers bear out what was guessed from a header. If not, the user is asked."""

import numpy as np
import pandas as pd

from rllib_pgsl.data import vocabulary
from rllib_pgsl.data.frequency import DAY
from rllib_pgsl.data.quotes import Quotes


def check_named_price(quotes: Quotes) -> None:
    """A column that was taken for its name must have no better rival."""
    table, price, strangers = quotes.table, quotes.numbers["price"], 0
    label = table.label(quotes.column)
    for column, rival in quotes.rivals.reindex(price.index).items():
        own, other = _logs(price, rival)
        if len(own) < 5:
            continue
        if cause := _is_better(other, own):
            raise table.ask([quotes.column, column], f"'{table.label(column)}' {cause} '{label}'")
        strangers += _is_price(rival, quotes.dates) and _corr(np.diff(own), np.diff(other)) < 0.9
    if 0 < strangers == len(quotes.unused_columns) and vocabulary.key(label) in vocabulary.VAGUE:
        cause = f"no other column moves with '{label}', so it may be one asset of several"
        raise table.ask([quotes.column, *quotes.rivals], cause)


def check_separate_assets(found: list[Quotes]) -> None:
    """Columns that were each taken for an asset must be prices, and not those of one bar."""
    for at, quotes in enumerate(found):
        price, cause = quotes.numbers["price"], None
        not_a_price = vocabulary.key(quotes.name) in vocabulary.NOT_AN_ASSET
        if not_a_price or not _is_price(price, quotes.dates):
            cause = f"'{quotes.name}' does not look like an asset's price"
        for other in found[max(0, at - 3) : at]:  # The parts of a bar stand side by side.
            if _share_a_bar(*_logs(other.numbers["price"].tail(2000), price.tail(2000))):
                cause = f"'{other.name}' and '{quotes.name}' move as parts of one bar do"
        if cause:
            raise quotes.table.ask(dict.fromkeys(each.column for each in found), cause)


def _logs(one: pd.Series, other: pd.Series) -> np.ndarray:
    """[2, rows]: the logarithms on the rows where both are prices."""
    pair = (one, other) if one.index.equals(other.index) else one.align(other, join="inner")
    both = np.array([each.to_numpy() for each in pair])
    return np.log(both[:, ((both > 0) & np.isfinite(both)).all(axis=0)])


def _corr(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if one.std() and other.std() else 0.0


def _is_price(numbers: pd.Series, dates: pd.Series) -> bool:
    """A change is often negative, and a volume is restless or else large and whole."""
    values = _logs(numbers, numbers)[0]
    if not (positive := len(values) >= 0.8 * numbers.count()) or len(values) < 5:
        return positive
    counts = (numbers.dropna() % 1 == 0).all() and numbers.median() > 10_000
    days = max(1, np.median(np.diff(dates.to_numpy()) / DAY))
    return np.median(abs(np.diff(values))) < (0.04 if counts else 0.15) * np.sqrt(days)


def _is_better(rival: np.ndarray, price: np.ndarray) -> str | None:
    gap = rival - price
    if (rival[:-1] == price[1:]).all() and gap.any():
        return "is a bar ahead of"
    # An adjustment leaves most returns as they were, and the few steps that it makes last.
    same_returns = np.median(abs(np.diff(gap))) < 0.1 * np.median(abs(np.diff(price)))
    lasting = np.ptp(gap) > 0.003 and np.diff(gap).var() < 0.7 * gap.var()
    adjusted = same_returns and lasting and abs(gap).min() < np.log(2)
    return "may be an adjusted form of" if adjusted else None


def _share_a_bar(one: np.ndarray, other: np.ndarray) -> bool:
    """Share classes also move together, but neither leads, hugs or ends as the other."""
    gap, moves = one - other, np.diff([one, other])
    if len(gap) < 8 or not gap.any():
        return False
    if not gap[-5:].any() and moves[0, -4:].all():  # An adjusted close ends as the raw one.
        return True
    if np.median(abs(gap)) > 3 * moves.std():
        return False
    # An open or a previous close follows the close. Fisher's z tells that from chance.
    lead = max(_corr(moves[0, :-1], moves[1, 1:]), _corr(moves[1, :-1], moves[0, 1:]))
    leads = lead > max(0.25, np.tanh(4.5 / np.sqrt(len(gap) - 5)))
    # A high is never under the close and keeps coming back to it, and an ask stays by its bid.
    hugs = np.diff(gap).std() > 0.9 * abs(gap).mean() or abs(gap).max() < 0.1 * moves.std()
    return bool(leads or (hugs and gap.min() * gap.max() >= 0 and np.count_nonzero(gap) >= 15))
