"""The real yfinance, repair included, over a pretend HTTP layer."""

import hashlib
import json
import os
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yfinance as yf
from curl_cffi.requests import Session
from yfinance.data import SingletonMeta

from rllib_pgsl.data import yahoo
from rllib_pgsl.data.asset import iso
from rllib_pgsl.settings.data import DataSettings

ZONE = "America/New_York"
# From Tuesday 2 January to Wednesday 10 April, without Good Friday, 29 March.
DAYS = pd.bdate_range("2024-01-02", "2024-04-10").drop("2024-03-29")
FIELDS = ["Open", "High", "Low", "Close", "Adj Close"]


def prices(dates=DAYS):
    """Bar n closes at 100 + n, and its adjusted close is 0.9 of that."""
    close = 100.0 + np.arange(len(dates))
    columns = [close - 0.5, close + 1, close - 1, close, 0.9 * close]
    return pd.DataFrame(dict(zip(FIELDS, columns, strict=True)), dates).assign(Volume=1000)


def failure(description, key="chart"):
    return {key: {"result": None, "error": {"code": "Failed", "description": description}}}


class PretendYahoo:
    """Serves `bars` by interval. `replies` replaces an interval's reply; `failures` come first."""

    def __init__(self):
        self.bars = {"1d": prices()}
        self.replies = {}
        self.failures = []
        self.intervals = []
        self.now = "2024-04-10 18:00"

    def request(self, method, url, params=None, **_):
        status, body = self._answer(url, params) if "/chart/" in url else (200, "crumb")
        text = body if isinstance(body, str) else json.dumps(body)
        return SimpleNamespace(
            status_code=status,
            url=url,
            text=text,
            json=lambda: json.loads(text),
            content=text.encode(),
            raise_for_status=lambda: None,
        )

    def _answer(self, url, params):
        interval = params["interval"]
        self.intervals.append(interval)
        asks_for_zone = "range" in params
        if reply := self.failures.pop() if self.failures else None:
            return self._raised(reply)
        if interval in self.replies and not asks_for_zone:
            return self._raised(self.replies[interval])
        if url.rpartition("/")[2] not in ("META", "AAPL"):
            return 404, failure("No data found, symbol may be delisted")
        if interval not in self.bars:
            return 422, failure(f"{interval} data not available")
        return 200, self._chart(self.bars[interval], interval)

    @staticmethod
    def _raised(reply):
        if isinstance(reply, Exception):
            raise reply
        return reply

    @staticmethod
    def _chart(bars, interval):
        opens = bars.index + pd.Timedelta("9.5h" if interval == "1d" else "0h")
        column = {name: [None if pd.isna(x) else x for x in bars[name].tolist()] for name in bars}
        meta = {"currency": "USD", "instrumentType": "EQUITY", "exchangeTimezoneName": ZONE}
        result = {
            "meta": meta | {"validRanges": ["1d", "max"], "priceHint": 2},
            "timestamp": [int(each.timestamp()) for each in opens.tz_localize(ZONE)],
            "indicators": {
                "quote": [{name.lower(): column[name] for name in column}],
                "adjclose": [{"adjclose": column["Adj Close"]}],
            },
        }
        return {"chart": {"result": [result], "error": None}}


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    pretend = PretendYahoo()
    clock = SimpleNamespace(
        time=lambda: pd.Timestamp(pretend.now, tz=ZONE).timestamp(), sleep=lambda _: None
    )
    monkeypatch.setattr(Session, "request", pretend.request)
    monkeypatch.setattr(SingletonMeta, "_instances", {})  # No cookie or reply of another test.
    monkeypatch.setattr(yahoo, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(yahoo, "time", clock)
    return pretend


def history(fresh=False, **settings):
    return yahoo.history("META", DataSettings(**settings), fresh)


def warnings(**settings):
    return " ".join(history(**settings)[1])


def first_price(assets):
    return assets[0].bars["price"].iloc[0]


def cache_as_released(folder, interval, day):
    """A file as version 0.1.0 cached it: yfinance's table, unrepaired, dated by the file."""
    yf.set_tz_cache_location(str(folder))
    bars = yf.Ticker("META").history(period="max", interval=interval, auto_adjust=False)
    path = folder / f"META-{interval}-{hashlib.sha256(b'None/None').hexdigest()[:8]}.parquet"
    bars.to_parquet(path)
    os.utime(path, (time.time(), pd.Timestamp(f"{day} 18:00", tz=ZONE).timestamp()))


def test_several_tickers_give_adjusted_closes_on_local_dates(load):
    assets = load("yahoo:meta, AAPL", end="2024-01-03", extra_columns="Volume")
    assert [asset.name for asset in assets] == ["AAPL", "META"]
    assert iso(assets[0].bars.index) == ["2024-01-02", "2024-01-03"]
    assert assets[0].bars.to_dict("list") == {"price": [90, 90.9], "Volume": [1000, 1000]}


def test_sound_prices_are_untouched_and_bring_no_warning():
    bars, notes = history(start="2023-12-30", end="2024-04-10")
    assert bars[FIELDS].to_numpy().tolist() == prices()[FIELDS].to_numpy().tolist()
    assert notes == []


@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize(
    ("rows", "columns"),
    [([30], FIELDS), ([30], ["Close", "Adj Close"]), ([30], ["Adj Close"]), (range(30), FIELDS)],
    ids=["a bar", "a close", "an adjusted close", "all earlier bars"],
)
def test_prices_in_the_wrong_unit_are_repaired(load, server, rows, columns, factor):
    server.bars["1d"].loc[DAYS[list(rows)], columns] *= factor
    for _ in ("downloaded", "cached"):
        [asset] = load("yahoo:META")
        assert asset.bars["price"].tolist() == pytest.approx(prices()["Adj Close"].tolist())
        assert f"Repaired {len(rows)} of Yahoo's bars" in " ".join(asset.warnings)


def test_a_last_bar_in_the_wrong_unit_leaves_the_returns_right(server):
    server.bars["1d"].loc[DAYS[-1], FIELDS] *= 100  # yfinance converts the others to its unit.
    repaired, sound = history()[0]["Adj Close"], prices()["Adj Close"]
    assert repaired.pct_change().tolist()[1:] == pytest.approx(sound.pct_change().tolist()[1:])


def test_a_fault_that_repair_misses_stops_the_run(refusal, server):
    server.bars["1d"].loc[DAYS[30:34], ["Close", "Adj Close"]] *= 100
    assert "2024-02-14" in refusal("yahoo:META")


@pytest.fixture(params=[20, -1], ids=["in the middle", "last"])
def recent_gap(server, request):
    """Recent prices with a close missing, for which yfinance asks for hourly bars."""
    days = pd.bdate_range(end=pd.Timestamp.now().normalize() - pd.Timedelta(days=3), periods=40)
    server.bars["1d"] = prices(days)
    server.bars["1d"].loc[days[request.param], ["Close", "Adj Close"]] = np.nan


@pytest.mark.usefixtures("recent_gap")
def test_repair_does_without_finer_bars_that_yahoo_lacks(load, server):
    assert len(load("yahoo:META")[0].bars) == 39
    assert "1h" in server.intervals


@pytest.mark.usefixtures("recent_gap")
def test_a_repair_cut_short_by_an_outage_is_not_kept(refusal, server, tmp_path):
    server.replies["1h"] = 503, "Service Unavailable"
    assert "503 (Service Unavailable)" in refusal("yahoo:META")
    assert not list(tmp_path.glob("*.parquet"))


def test_a_rerun_is_offline_and_fresh_prices_do_not_change_it(load, server):
    assert first_price(load("yahoo:META")) == 90
    server.bars["1d"]["Adj Close"] = prices()["Close"] * 0.8
    assert first_price(load("yahoo:META", fresh=True)) == 80
    server.intervals.clear()
    assert first_price(load("yahoo:META")) == 90
    assert server.intervals == []


def test_another_period_or_interval_is_downloaded_anew(load, refusal, server):
    load("yahoo:META", end="2024-01-17")
    server.bars["1d"]["Adj Close"] = prices()["Close"] * 0.8
    assert first_price(load("yahoo:META", end="2024-01-18")) == 80
    assert "1h data not available" in refusal("yahoo:META", end="2024-01-18", interval="1h")


def test_a_daily_file_of_the_last_release_reruns_offline(load, server, tmp_path):
    cache_as_released(tmp_path, "1d", "2024-04-10")
    server.intervals.clear()
    server.now = "2024-06-03"
    [asset] = load("yahoo:META")
    assert asset.bars["price"].tolist() == prices()["Adj Close"].tolist()
    assert server.intervals == []
    assert "Downloaded on 2024-04-10" in " ".join(asset.warnings)
    assert "Cached without repair" in " ".join(asset.warnings)


def test_a_weekly_file_of_the_last_release_is_not_used(load, server, tmp_path):
    server.bars["1wk"] = prices(pd.date_range("2024-01-01", periods=15, freq="W-MON"))
    cache_as_released(tmp_path, "1wk", "2024-04-10")
    assert iso(load("yahoo:META", interval="1wk")[0].bars.index)[0] == "2024-01-05"


@pytest.mark.parametrize(
    ("end", "is_told"),
    [(None, True), ("2030-01-01", True), ("2024-05-01", True), ("2024-04-09", False)],
)
def test_the_age_is_told_if_the_period_was_open_at_the_download(server, end, is_told):
    history(end=end)
    assert warnings(end=end) == ""
    server.now = "2024-06-03"
    assert ("Downloaded on 2024-04-10" in warnings(end=end)) == is_told


def test_a_damaged_cache_names_the_file_to_delete(load, refusal, tmp_path):
    load("yahoo:META")
    [cached] = tmp_path.glob("*.parquet")
    cached.write_text("damaged")
    assert cached.name in refusal("yahoo:META")


@pytest.mark.parametrize("priced", [0, 1])
def test_a_reply_without_prices_is_refused_and_not_cached(load, refusal, server, priced):
    server.bars["1d"].loc[DAYS[priced:], FIELDS] = np.nan
    assert "Try again later" in refusal("yahoo:META")
    server.bars["1d"] = prices()
    assert len(load("yahoo:META")[0].bars) == len(DAYS)


def test_a_reply_that_stops_before_the_period_is_not_cached(load, refusal, server):
    server.bars["1d"] = prices(DAYS[:10])
    assert "fewer than two prices" in refusal("yahoo:META", start="2024-04-01")
    server.bars["1d"] = prices()
    assert len(load("yahoo:META", start="2024-04-01")[0].bars) == 8


def test_less_history_than_was_asked_for_is_told(server):
    server.now = "2024-06-03"
    for _ in ("downloaded", "cached"):
        assert history(start="2020-01-01", end="2024-05-01")[1] == [
            "Yahoo's prices begin on 2024-01-02, not 2020-01-01.",
            "Yahoo's prices end on 2024-04-10, not 2024-05-01.",
        ]
    assert "end on 2024-04-10, not 2024-06-03" in warnings()


def test_intraday_bars_from_before_yahoos_window_are_refused(load, refusal, server):
    server.bars["1h"] = prices(pd.date_range("2024-04-10 09:30", periods=7, freq="h"))
    assert len(load("yahoo:META", interval="1h")[0].bars) == 7
    assert "1h prices begin on 2024-04-10" in refusal("yahoo:META", interval="1h", end="2020-01-01")


def test_a_weekly_bar_sums_up_its_days_and_bears_the_date_of_the_last(server):
    bars, _ = history(interval="1wk")
    assert set(server.intervals) == {"1d"}
    # The second week is bars 4 to 8.
    assert bars.loc["2024-01-12", [*FIELDS, "Volume"]].tolist() == pytest.approx(
        [103.5, 109, 103, 108, 0.9 * 108, 5000]
    )
    assert iso(bars.index)[-3:] == ["2024-03-22", "2024-03-28", "2024-04-05"]


@pytest.mark.parametrize(
    ("interval", "dates"),
    [("1mo", ["2024-01-31", "2024-02-29", "2024-03-28"]), ("3mo", ["2024-03-28"])],
)
def test_months_and_quarters_take_the_price_of_their_last_trading_day(interval, dates):
    bars, notes = history(interval=interval)
    assert iso(bars.index) == dates
    assert bars["Adj Close"].tolist() == prices().loc[dates, "Adj Close"].tolist()
    assert notes == ["Left out the unfinished last bar, from 2024-04-01 on."]


@pytest.mark.parametrize(
    ("days", "now", "last"),
    [
        (DAYS[DAYS <= "2024-04-05"], "2024-04-05 12:00", "2024-03-28"),
        (DAYS[DAYS <= "2024-04-05"], "2024-04-06 12:00", "2024-04-05"),
        (DAYS[DAYS <= "2024-03-28"], "2024-03-30 12:00", "2024-03-28"),
        (pd.date_range("2024-01-01", "2024-04-06"), "2024-04-06 12:00", "2024-03-31"),
    ],
    ids=["Friday noon", "Saturday", "after a holiday", "a market that trades on Sundays"],
)
def test_a_week_counts_once_no_trading_day_is_left_in_it(server, days, now, last):
    server.bars["1d"], server.now = prices(days), now
    assert iso(history(interval="1wk")[0].index)[-1] == last
    server.now = "2024-06-03"  # The cached week is no more complete for being old.
    assert iso(history(interval="1wk")[0].index)[-1] == last


def test_no_price_from_after_the_end_enters_a_weekly_bar(load):
    [asset] = load("yahoo:META", interval="1wk", end="2024-02-07")
    assert iso(asset.bars.index)[-1] == "2024-02-02"
    assert asset.bars["price"].iloc[-1] == prices().loc["2024-02-02", "Adj Close"]
    assert asset.bars_per_year == 52


@pytest.mark.parametrize("at_first_request", [True, False])
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((500, failure("Internal fault")), "500 (Internal fault). Try again later"),
        ((401, failure("Invalid Crumb", "finance")), "401 (Invalid Crumb). Try again later"),
        ((422, failure("Too long\na range.")), "422 (Too long a range). Try another"),
        ((502, "<html><style>p {}</style><p>Bad Gateway</p></html>"), "502 (Bad Gateway)"),
        ((200, "<h1>Will be right back</h1>"), "200 (Will be right back)"),
    ],
)
def test_yahoos_own_reason_is_passed_on(load, refusal, server, reply, reason, at_first_request):
    if at_first_request:
        server.failures = [reply] * 2  # yfinance repeats a failed request once.
    else:
        server.replies["1d"] = reply
    message = refusal("yahoo:META")
    assert f"yahoo:META: Yahoo answered {reason}" in message
    assert "spelling" not in message
    server.failures, server.replies = [], {}
    assert first_price(load("yahoo:META")) == 90


def test_a_rate_limit_is_retried_but_not_for_ever(load, refusal, server):
    server.failures = [(429, "Too Many Requests")] * 2 * 3
    assert first_price(load("yahoo:META")) == 90
    server.failures = [(429, "Too Many Requests")] * 2 * 4
    assert "rate limit" in refusal("yahoo:AAPL")


def test_no_network_is_reported_at_once(refusal, server):
    server.failures = [ConnectionError("no route")]
    assert "yahoo:META: cannot reach Yahoo" in refusal("yahoo:META")
    assert len(server.intervals) == 1


def test_unknown_and_malformed_tickers(refusal):
    assert "may be delisted). Check its spelling" in refusal("yahoo:NOSUCH")
    assert "expected tickers" in refusal("yahoo:")
    assert "expected tickers" in refusal("yahoo:../META")
