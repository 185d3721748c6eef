"""What price files call their columns, and which of them a row's prices come from."""

from collections.abc import Collection, Mapping

from tocsin.files.header import name_of
from tocsin.files.table import spellings

BAR = ("open", "low", "high", "close")
TIMES = ("ts", "date", "time")
NEEDED = ("price", "close", "adj_close")

NAMES = spellings(
    *("symbol", "seq", "currency", "asset_type", "in_stock", *TIMES, *NEEDED, *BAR),
    ticker="symbol",
    timestamp="ts",
    datetime="ts",
)
NASDAQ_CLOSE = "closelast"
# These count only in a header that lacks the field, so they can't spoil a plain file.
STAND_INS = {
    heading: name
    for name, headings in {
        "symbol": "productid",
        "ts": "opentime gmttime localtime snappedat",
        "date": "data datum fecha tradedate dtyyyymmdd",
        "time": "czas",
        "open": "openprice otwarcie eroffn ouv apertura abertura",
        "high": "highprice najwyzszy hoch plushaut maximo maxima massimo",
        "low": "lowprice najnizszy tief plusbas minimo minima",
        "close": f"closeprice closingprice last lastprice zamkniecie {NASDAQ_CLOSE} "
        "zuletzt dernier ultimo "
        "closeclosepriceadjustedforsplits",  # Yahoo's page, whose tooltip is copied with it
        "adj_close": "adjustedclose",
        "in_stock": "availability available stockstatus",
    }.items()
    for heading in headings.split()
}


def chosen_fields(columns: Mapping[str, str]) -> set[str]:
    """The fields that --column was given for."""
    return {name_of(name, NAMES) for name in columns}


def price_fields(present: Collection[str], chosen: Collection[str]) -> tuple[str, ...]:
    """One field, or the four of a bar in the order of `BAR`."""
    extremes = sum(name in present for name in BAR[:3])
    if "price" in chosen or "adj_close" in chosen:
        return ("price",) if "price" in chosen else ("adj_close",)
    if "price" in present and "close" not in chosen:
        # Investing.com calls its close `Price`. Beside a price, a close is the day before's.
        return (*BAR[:3], "price") if extremes == 3 and "close" not in present else ("price",)
    if "adj_close" in present and "close" not in present:
        return ("adj_close",)  # which is not on the scale of the open, high and low
    return BAR if extremes else ("close",)
