"""The real yfinance, over a pretend HTTP layer."""

import json
from types import SimpleNamespace

import pytest
from yfinance.data import YfData
from yfinance.exceptions import YFRateLimitError

from rllib_pgsl.data import yahoo
from rllib_pgsl.data.asset import iso

OPENS = [1705415400 + day * 86_400 for day in range(3)]  # 09:30 in New York, from 2024-01-16.


class PretendYahoo:
    def __init__(self):
        self.adjusted = [9.5, 10.5, 11.5]
        self.failures = []
        self.requests = []

    def get(self, url, params=None, **_):
        self.requests.append(params)
        if self.failures:
            raise self.failures.pop()
        ticker = url.rpartition("/")[2]
        missing = {"result": None, "error": {"code": "Not Found", "description": "No data found"}}
        body = {"chart": self._chart(ticker) if ticker in ("META", "AAPL") else missing}
        return SimpleNamespace(
            text=json.dumps(body), json=lambda: body, raise_for_status=lambda: None
        )

    def _chart(self, ticker):
        meta = {
            "symbol": ticker,
            "currency": "USD",
            "instrumentType": "EQUITY",
            "exchangeTimezoneName": "America/New_York",
            "validRanges": ["1d", "max"],
            "priceHint": 2,
        }
        quote = {field: [10.0, 11.0, 12.0] for field in ("open", "high", "low", "close", "volume")}
        indicators = {"quote": [quote], "adjclose": [{"adjclose": self.adjusted}]}
        result = {"meta": meta, "timestamp": OPENS, "indicators": indicators}
        return {"result": [result], "error": None}


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    pretend = PretendYahoo()
    for method in ("get", "cache_get", "post"):
        monkeypatch.setattr(YfData, method, pretend.get)
    monkeypatch.setattr(yahoo, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(yahoo, "RATE_LIMIT_WAITS", (0, 0, 0))
    return pretend


def first_price(assets):
    return assets[0].bars["price"].iloc[0]


def test_several_tickers_give_adjusted_closes_on_local_dates(load):
    assets = load("yahoo:meta, AAPL", end="2024-01-17", extra_columns="Volume")
    assert [asset.name for asset in assets] == ["AAPL", "META"]
    assert iso(assets[0].bars.index) == ["2024-01-16", "2024-01-17"]
    assert assets[0].bars.to_dict("list") == {"price": [9.5, 10.5], "Volume": [10, 11]}


def test_a_rerun_is_offline_and_fresh_prices_do_not_change_it(load, server):
    assert first_price(load("yahoo:META")) == 9.5
    server.adjusted = [9.0, 10.0, 11.0]
    assert first_price(load("yahoo:META", fresh=True)) == 9.0
    server.requests.clear()
    assert first_price(load("yahoo:META")) == 9.5
    assert server.requests == []


def test_another_period_or_interval_is_downloaded_anew(load, refusal, server):
    load("yahoo:META", end="2024-01-17")
    server.adjusted = [9.0, 10.0, 11.0]
    assert first_price(load("yahoo:META", end="2024-01-18")) == 9.0
    server.failures = [ConnectionError("no route")]
    refusal("yahoo:META", end="2024-01-18", interval="1mo")
    assert server.requests[-1]["interval"] == "1mo"


def test_a_rate_limit_is_retried_but_not_for_ever(load, refusal, server):
    server.failures = [YFRateLimitError()] * 3
    assert first_price(load("yahoo:META")) == 9.5
    server.failures = [YFRateLimitError()] * 4
    assert "rate limit" in refusal("yahoo:AAPL")


def test_no_network_is_reported_at_once(refusal, server):
    server.failures = [ConnectionError("no route")]
    assert "yahoo:META: cannot reach Yahoo" in refusal("yahoo:META")
    assert len(server.requests) == 1


def test_unknown_and_malformed_tickers(refusal):
    assert "Check its spelling" in refusal("yahoo:NOSUCH")
    assert "expected tickers" in refusal("yahoo:")
    assert "expected tickers" in refusal("yahoo:../META")


def test_a_damaged_cache_names_the_file_to_delete(load, refusal, tmp_path):
    load("yahoo:META")
    [cached] = tmp_path.glob("*.parquet")
    cached.write_text("damaged")
    assert cached.name in refusal("yahoo:META")
