import pandas as pd
import pytest

from tests.markets import walk


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def prices():
    dates = pd.bdate_range("2020-01-01", periods=160, name="date", unit="us")
    return pd.DataFrame({"AAA": walk(160, seed=1), "BBB": walk(160, seed=2)}, dates)


@pytest.fixture
def positions(prices):
    return (20 * prices.pct_change(5)).fillna(0).clip(-1.5, 1.5).round(2) + 0.0
