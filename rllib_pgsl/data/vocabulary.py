"""What the columns of a price file are commonly called. Each list has the best names first."""

import re
import unicodedata

ADJUSTED = (
    *("adjclose", "adjustedclose", "closeadj", "closeadjusted", "adjustedclosingprice"),
    *("adjustedcloseprice", "adjcloseprice", "adjprice", "adjustedprice", "adjusted"),
)
PRICE = (
    *ADJUSTED,
    *("close", "closelast", "closeprice", "closingprice", "closing", "pxlast"),
    *("schluss", "schlusskurs", "zuletzt", "cloture", "dernier", "cierre", "ultimo"),
    *("chiusura", "fechamento", "zamkniecie", "收盘", "收盘价", "終値"),
    *("settle", "last", "lastprice", "price", "kurs", "prix", "precio"),
)
DATE = (
    *("datetime", "date", "timestamp", "tradedate", "opentime", "datum", "fecha", "data"),
    *("日期", "日付", "time", "day", "month", "year", "period", "unix", "epoch", "ts"),
)
TICKER = (
    *("ticker", "symbol", "tickersymbol", "stocksymbol", "tickers", "symbols", "tic", "asset"),
    *("instrument", "pair", "stock", "security", "isin", "permno", "code", "name", "company"),
)
# Parts of a bar that are never the price. "Open" and "low" are left out: they are also tickers.
NOT_PRICE = ("high", "volume", "vol", "bid", "ask", "return", "returns", "change")
ROW_NUMBER = ("", "index", "id", "no", "row", "unnamed0", "level0")
# Names that say "this is the number", and so do not name an asset.
GENERIC = ("", "0", "value", "nav", "rate", "level", "mid")


def key(label: str) -> str:
    """A label less its case, accents, punctuation and unit: 'Adj. Close (USD)' is 'adjclose'."""
    bare = re.sub(r"^\d\. |(?<=.)[(\[](?!adj).*[)\]]", "", label.strip().casefold())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", bare)))


def words(label: str) -> list[str]:
    return re.split(r"[\W_]+", label.casefold())


def rank(label: str, names: tuple[str, ...]) -> int | None:
    return names.index(key(label)) if key(label) in names else None


def price_rank(label: str) -> int | None:
    return rank(label, PRICE)
