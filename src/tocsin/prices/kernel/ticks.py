"""Reads ticks from the fields of their JSON form: one at a time, or many into columns.

Each field is first tried in its usual form (see `spellings.py`), and then by its general rule.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from math import inf
from typing import Any, NamedTuple

import cython
import numpy as np

from tocsin.errors import Invalid
from tocsin.prices.rules.numbers import parse_price
from tocsin.prices.rules.quote import NO_SEQ
from tocsin.prices.rules.symbol import AssetType
from tocsin.text import MAX_NAME_LENGTH, is_name, whole_number
from tocsin.times import parse_time

if not cython.compiled:
    from tocsin.prices.kernel.c_types import i64
    from tocsin.prices.kernel.spellings import (
        price_of_float,
        price_of_text,
        time_of_epoch,
        time_of_seconds,
        time_of_text,
    )

MAX_CURRENCY_LENGTH = 16
MAX_SEQ = 2**63 - 1

# What stands for the price of a tick that only says whether a product is available.
SOLD_OUT, IN_STOCK = -inf, inf

_ASSET_TYPES: dict[object, AssetType] = {kind.value: kind for kind in AssetType}

_new_tuple = tuple.__new__  # what `Tick()` calls, by way of a slow function in Python


class Tick(NamedTuple):
    symbol: str
    price: float
    time: int
    seq: int = NO_SEQ
    currency: str | None = None
    asset_type: AssetType | None = None


def read_tick(fields: object, arrived_at: int) -> Tick:
    """Raises `Invalid`, whose code is the reason that the sender is given."""
    tick = TickReader()
    tick.read(fields, arrived_at)
    values = tick.symbol, tick.price, tick.time, tick.seq, tick.currency, tick.asset_type
    return _new_tuple(Tick, values)


class TickReader:
    """Checks a tick's fields, and holds them until it reads the next."""

    def read(self, item: Any, arrived_at: i64) -> None:
        if type(item) is dict:  # as for any mapping, but Cython makes it far faster
            fields: dict[str, Any] = item
            self._label(fields.get("symbol"), fields.get("currency"))
            self._price(fields.get("price"), fields.get("in_stock"))
            self._place(fields.get("ts"), fields.get("seq"), arrived_at)
            self._classify(fields.get("asset_type"))
        elif isinstance(item, Mapping):
            self._label(item.get("symbol"), item.get("currency"))
            self._price(item.get("price"), item.get("in_stock"))
            self._place(item.get("ts"), item.get("seq"), arrived_at)
            self._classify(item.get("asset_type"))
        else:
            raise Invalid("invalid_tick", "A tick is an object with a symbol and a price.")

    def _label(self, symbol: object, currency: object) -> None:
        if not (_is_plain_name(symbol) or is_name(symbol)):
            raise Invalid(
                "invalid_symbol", f"A symbol is 1 to {MAX_NAME_LENGTH} printable characters."
            )
        if not (
            currency is None or _is_plain_name(currency) or is_name(currency, MAX_CURRENCY_LENGTH)
        ):
            raise Invalid(
                "invalid_currency",
                f"A currency is 1 to {MAX_CURRENCY_LENGTH} printable characters.",
            )
        self.symbol, self.currency = symbol, currency

    def _price(self, price: object, in_stock: object) -> None:
        if in_stock is False:
            self.price = SOLD_OUT
        elif in_stock is True and price is None:
            self.price = IN_STOCK
        elif in_stock is None or in_stock is True:
            self.price = read_price(price)
        else:
            raise Invalid("invalid_in_stock", "in_stock is true or false.")

    def _place(self, ts: object, seq: Any, arrived_at: i64) -> None:
        self.time = arrived_at if ts is None else read_time(ts)
        if seq is None:
            self.seq = NO_SEQ
            return
        self.seq = _plain_int(seq)
        if self.seq < 0:
            number = whole_number(seq, MAX_SEQ)
            if number is None:
                raise Invalid("invalid_seq", "A seq is a whole number from 0 to 2^63 - 1.")
            self.seq = number

    def _classify(self, asset_type: object) -> None:
        self.asset_type = _ASSET_TYPES.get(asset_type) if isinstance(asset_type, str) else None
        if self.asset_type is None and asset_type is not None:
            raise Invalid("invalid_asset_type", "An asset type is stock or product.")


class TickColumns:
    """Reads ticks into the columns of a batch, which start with `room` and grow as needed."""

    def __init__(self, room: i64) -> None:
        self.tick, self.size = TickReader(), 0
        self.errors: dict[int, Invalid] = {}  # of the ticks that were not valid, by their indexes
        self.symbols: list[object] = []
        # These two stay empty until a run has either.
        self.currencies: list[object] = []
        self.asset_types: list[object] = []
        # The labels of the last run.
        self.symbol: object = None
        self.currency: object = None
        self.asset_type: object = None
        self._use([np.empty(room, kind) for kind in (np.int64, np.float64, np.int64, np.int64)])

    def add_all(self, items: Iterable[object], arrived_at: i64) -> None:
        for item in items:
            self.add(item, arrived_at)

    def add(self, item: object, arrived_at: i64) -> None:
        try:
            self.tick.read(item, arrived_at)
        except Invalid as error:
            # The traceback is many times the size of the error.
            self.errors[self.size + len(self.errors)] = error.with_traceback(None)
        else:
            self.append(self.tick)

    def _use(self, arrays: list[Any]) -> None:
        self.arrays = arrays
        self.counts, self.price, self.time, self.seq = [array.data for array in arrays]

    def append(self, tick: TickReader) -> None:
        if self.size == len(self.price):
            self._use([np.resize(array, 2 * self.size + 64) for array in self.arrays])
        if (
            tick.symbol != self.symbol
            or tick.asset_type is not self.asset_type
            or (tick.currency is not self.currency and tick.currency != self.currency)
        ):
            self._start_run(tick)
        self.counts[len(self.symbols) - 1] += 1
        self.price[self.size] = tick.price
        self.time[self.size] = tick.time
        self.seq[self.size] = tick.seq
        self.size += 1

    def _start_run(self, tick: TickReader) -> None:
        self.symbol, self.currency, self.asset_type = tick.symbol, tick.currency, tick.asset_type
        run = len(self.symbols)
        self.counts[run] = 0
        self.symbols.append(tick.symbol)
        if self.currencies or tick.currency is not None or tick.asset_type is not None:
            if not self.currencies:
                self.currencies, self.asset_types = [None] * run, [None] * run
            self.currencies.append(tick.currency)
            self.asset_types.append(tick.asset_type)

    def fields(self) -> tuple[Any, ...]:
        """Those of a `TickBatch`. They are not copies, so add no ticks afterwards."""
        counts, price, time, seq = self.arrays
        return (
            self.symbols,
            counts[: len(self.symbols)],
            price[: self.size],
            time[: self.size],
            seq[: self.size],
            self.currencies if any(self.currencies) else (),
            self.asset_types if any(self.asset_types) else (),
        )


@cython.cfunc
def _is_plain_name(value: Any) -> bool:
    """Whether this is printable ASCII, and short enough for either a symbol or a currency."""
    if type(value) is not str:
        return False
    text: str = value
    for character in text:
        if not " " <= character <= "~":
            return False
    return 0 < len(text) <= 16


@cython.cfunc
def _plain_int(value: Any) -> i64:
    """The value, if it is an int from 0 that fits in 63 bits, or else -1."""
    if type(value) is int and 0 <= value <= MAX_SEQ:
        number: i64 = value
        return number
    return -1


@cython.ccall
def read_price(value: Any) -> float:
    """`parse_price`, faster."""
    price: float = price_of_float(value) if type(value) is float else float(_plain_int(value))
    if price >= 1e15:  # an int that needs rounding
        price = -1.0
    if price < 0:
        text = _text_of(value)
        price = price_of_text(text, 0, len(text))
    if price < 0:
        price = parse_price(value)
    return price


@cython.ccall
def read_time(value: Any) -> i64:
    """`parse_time`, faster."""
    moment: i64 = _plain_int(value)
    if moment >= 0:
        return time_of_epoch(moment, 0)
    if type(value) is float:
        moment = time_of_seconds(value)
    if moment < 0:
        text = _text_of(value)
        moment = time_of_text(text, 0, len(text))
    if moment < 0:
        moment = parse_time(value)
    return moment


@cython.cfunc
def _text_of(value: Any) -> bytes:
    """How a number or a text is spelt. Anything else gives what no quick reading takes."""
    if type(value) is not str and type(value) is not float and type(value) is not Decimal:
        return b""
    text: str = value if type(value) is str else str(value)
    try:
        return text.encode("utf-8")
    except UnicodeEncodeError:
        return b""
