"""One run against another."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rllib_pgsl import InputError, Result, compare, score
from rllib_pgsl.evaluation.significance import ALLOWANCE
from tests.markets import walk

FORMAT_1 = Path(__file__).parents[1] / "store" / "format-1"


def test_against_scored_holding_it_is_the_runs_own_verdict(prices):
    foresight = score(np.sign(prices.diff().shift(-2)), prices)
    holding = score(0 * prices + 1, prices)
    forward, backward = compare(foresight, holding), compare(holding.path, foresight.path)
    assert (forward["verdict"], backward["verdict"]) == ("beats", "loses")
    assert forward["interval"] == pytest.approx(foresight.summary["interval"])
    assert backward["interval"] == pytest.approx([-each for each in forward["interval"][::-1]])
    assert forward["same_costs"] and forward["same_data"]


def test_only_common_dates_count_and_other_terms_are_said(prices, positions):
    early = score(positions[:140], prices, out="early")
    other = prices.assign(BBB=walk(160, seed=3))
    late = score(positions[20:], other, out="late", market={"fee_bps": 1, "borrow_bps": 50})
    result = compare(early, late)
    common = early.portfolio["agent"][20:]
    assert result["bars"] == len(common) == 120
    assert result["sharpe_a"] == pytest.approx(common.mean() / common.std() * 252**0.5)
    assert not result["same_costs"] and not result["same_data"]
    notes = " ".join(result["notes"])
    assert "for AAA is 5 in early and 1 in late" in notes
    assert "borrow_bps is 0 in early and 50 in late" in notes
    assert "20 bars that only early has" in notes


def test_too_few_common_dates_or_other_bars_are_refused(prices, positions):
    early = score(positions[:60], prices)
    for start, count in ((60, "no"), (30, "30")):
        with pytest.raises(InputError, match=f"have {count} dates in common"):
            compare(early, score(positions[start:], prices))
    with pytest.raises(InputError, match=r"252 bars a year and .* has 52"):
        compare(early, score(positions[::5], prices[::5]))


def test_a_folder_of_format_1_is_compared_with_a_score():
    old = Result(FORMAT_1)
    dates = pd.DatetimeIndex(old.portfolio["date"])
    dates = dates.insert(0, dates[0] - pd.offsets.BDay())
    prices = pd.Series(np.cumprod([100, *(1 + old.portfolio["hold"])]), dates)
    result = compare(old, score(0 * prices + 1, prices, market={"lag": 0, "fee_bps": 0}))
    assert result["sharpe_a"] == pytest.approx(old.summary["test_sharpe"])
    assert result["difference"] == pytest.approx(old.summary["difference"])
    # That release did not yet widen its intervals.
    assert np.ptp(result["interval"]) == pytest.approx(ALLOWANCE * np.ptp(old.summary["interval"]))
