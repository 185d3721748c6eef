"""Reads ticks from the fields of their JSON form: one at a time, or many into columns.

`parse_price` and `parse_time` define what a price and a time are. They work in `Decimal` and
`datetime`, and take over a microsecond each. But nearly every feed spells them in one of a few
ways, such as `"167.57"` and `"2013-10-07T13:30:00.125Z"`, which need only a little arithmetic.

So each usual spelling has a quick reading here. A quick reading never refuses a value. It either
gives exactly what the general function would, or says that it is unsure, and then the general
function decides.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from math import inf
from typing import Any, NamedTuple

import cython
import msgspec
import numpy as np
from msgspec.structs import astuple

from tocsin.errors import Invalid
from tocsin.prices.rules.numbers import parse_price
from tocsin.prices.rules.quote import NO_SEQ
from tocsin.prices.rules.symbol import AssetType
from tocsin.text import MAX_NAME_LENGTH, exact_decimal, is_name, whole_number
from tocsin.times import parse_time

if not cython.compiled:
    from tocsin.prices.kernel.c_types import FloatView, IntView, i64

MAX_CURRENCY_LENGTH = 16
MAX_SEQ = 2**63 - 1

# What stands for the price of a tick that only says whether a product is available.
SOLD_OUT, IN_STOCK = -inf, inf

_ASSET_TYPES: dict[object, AssetType] = {kind.value: kind for kind in AssetType}

_new_tuple = tuple.__new__  # what `Tick()` calls, by way of a slow function in Python

# What a quick reading gives when it is unsure. They read no number below 0.
_UNSURE = cython.declare(i64, -1)

_E11 = cython.declare(i64, 100_000_000_000)
_E14 = cython.declare(i64, 100_000_000_000_000)
_E17 = cython.declare(i64, 100_000_000_000_000_000)


class Tick(NamedTuple):
    symbol: str
    price: float
    time: int
    seq: int = NO_SEQ
    currency: str | None = None
    asset_type: AssetType | None = None


class JsonTick(msgspec.Struct, gc=False):
    """A tick's fields, decoded and not yet checked. It is read as a dict of them would be."""

    symbol: Any = None
    price: Any = None
    in_stock: Any = None
    ts: Any = None
    seq: Any = None
    currency: Any = None
    asset_type: Any = None


def read_json_fraction(text: str) -> Any:
    """A JSON number with a point or an exponent: a float if that keeps its digits, or a Decimal."""
    number: float = _price_of_text(text) if len(text) <= 16 else _UNSURE
    return exact_decimal(text) if number == _UNSURE else number


def read_tick(fields: object, arrived_at: int) -> Tick:
    """Raises `Invalid`, whose code is the reason that the sender is given."""
    tick = _TickReader()
    tick.read(fields, arrived_at)
    values = tick.symbol, tick.price, tick.time, tick.seq, tick.currency, tick.asset_type
    return _new_tuple(Tick, values)


@cython.final
@cython.cclass
class _TickReader:
    """Checks a tick's fields, and holds them until it reads the next."""

    symbol: Any
    price: float
    time: i64
    seq: i64
    currency: Any
    asset_type: Any

    @cython.cfunc
    def read(self, item: Any, arrived_at: i64) -> None:
        if type(item) is dict:  # as for any mapping, but Cython makes it far faster
            fields: dict[str, Any] = item
            self._label(fields.get("symbol"), fields.get("currency"))
            self._price(fields.get("price"), fields.get("in_stock"))
            self._place(fields.get("ts"), fields.get("seq"), arrived_at)
            self._classify(fields.get("asset_type"))
        elif type(item) is JsonTick:
            symbol, price, in_stock, ts, seq, currency, asset_type = astuple(item)
            self._label(symbol, currency)
            self._price(price, in_stock)
            self._place(ts, seq, arrived_at)
            self._classify(asset_type)
        elif isinstance(item, Mapping):
            self._label(item.get("symbol"), item.get("currency"))
            self._price(item.get("price"), item.get("in_stock"))
            self._place(item.get("ts"), item.get("seq"), arrived_at)
            self._classify(item.get("asset_type"))
        else:
            raise Invalid("invalid_tick", "A tick is an object with a symbol and a price.")

    @cython.cfunc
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

    @cython.cfunc
    def _price(self, price: object, in_stock: object) -> None:
        if in_stock is False:
            self.price = SOLD_OUT
        elif in_stock is True and price is None:
            self.price = IN_STOCK
        elif in_stock is None or in_stock is True:
            self.price = read_price(price)
        else:
            raise Invalid("invalid_in_stock", "in_stock is true or false.")

    @cython.cfunc
    def _place(self, ts: object, seq: Any, arrived_at: i64) -> None:
        self.time = arrived_at if ts is None else read_time(ts)
        if seq is None:
            self.seq = NO_SEQ
            return
        self.seq = _plain_int(seq)
        if self.seq == _UNSURE:
            number = whole_number(seq, MAX_SEQ)
            if number is None:
                raise Invalid("invalid_seq", "A seq is a whole number from 0 to 2^63 - 1.")
            self.seq = number

    @cython.cfunc
    def _classify(self, asset_type: object) -> None:
        self.asset_type = _ASSET_TYPES.get(asset_type) if isinstance(asset_type, str) else None
        if self.asset_type is None and asset_type is not None:
            raise Invalid("invalid_asset_type", "An asset type is stock or product.")


@cython.cclass
class TickColumns:
    """Reads ticks into the columns of a batch, which grow as needed. It is not thread-safe."""

    tick: _TickReader
    size: i64
    arrays: list[Any]
    counts: IntView
    price: FloatView
    time: IntView
    seq: IntView
    symbols: list[Any]
    # These two stay empty until a run has either.
    currencies: list[Any]
    asset_types: list[Any]
    # The labels of the last run.
    symbol: Any
    currency: Any
    asset_type: Any

    def __init__(self, room: i64 = 0) -> None:
        self.tick, self.size = _TickReader(), 0
        self.symbols, self.currencies, self.asset_types = [], [], []
        self.symbol = self.currency = self.asset_type = None
        self._use([np.empty(room, kind) for kind in (np.int64, np.float64, np.int64, np.int64)])

    def __len__(self) -> int:
        return self.size

    def add(self, fields: object, arrived_at: i64) -> None:
        """Raises what `read_tick` would, and then adds nothing."""
        self.tick.read(fields, arrived_at)
        self._append(self.tick)

    def add_valid(self, items: Iterable[object], arrived_at: i64) -> dict[int, Invalid]:
        """Returns the errors of the others, by their indexes in `items`."""
        errors = {}
        index: i64
        for index, item in enumerate(items):
            try:
                self.tick.read(item, arrived_at)
            except Invalid as error:
                errors[index] = error.with_traceback(None)  # which is many times the error's size
            else:
                self._append(self.tick)
        return errors

    @cython.cfunc
    def _use(self, arrays: list[Any]) -> None:
        self.arrays = arrays
        self.counts, self.price, self.time, self.seq = [array.data for array in arrays]

    @cython.cfunc
    def _append(self, tick: _TickReader) -> None:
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

    @cython.cfunc
    def _start_run(self, tick: _TickReader) -> None:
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
    if type(value) is int and 0 <= value <= MAX_SEQ:
        number: i64 = value
        return number
    return _UNSURE


@cython.ccall
def read_price(value: Any) -> float:
    """`parse_price`, faster."""
    price: float = _UNSURE
    if type(value) is str:
        price = _price_of_text(value)
    elif type(value) is float:
        price = _price_of_float(value)
        if price == _UNSURE:
            price = _price_of_text(repr(value))
    elif type(value) is Decimal:
        price = _price_of_text(str(value))
    elif (whole := _plain_int(value)) < 10 * _E14:
        price = float(whole)
    return parse_price(value) if price == _UNSURE else price


@cython.cfunc
def _price_of_text(text: str) -> float:
    """Reads digits, with or without a point, and rounds them to 15, half to even.

    The digits and the power of ten are both exact as doubles, so dividing them gives the double
    that is nearest to the decimal.
    """
    digits: i64 = 0
    divisor = 1.0
    has_point = has_digit = False
    first_dropped: i64 = -1
    is_rest_zero = True
    for character in text:
        digit: i64 = ord(character) - ord("0")
        if character == "." and not has_point:
            has_point = True
        elif not 0 <= digit <= 9:
            return _UNSURE
        elif digits < _E14:
            digits, has_digit = 10 * digits + digit, True
            if has_point:
                divisor *= 10
        elif not has_point:
            return _UNSURE
        elif first_dropped < 0:
            first_dropped = digit
        elif digit:
            is_rest_zero = False
    if first_dropped > 5 or (first_dropped == 5 and (digits % 2 == 1 or not is_rest_zero)):
        digits += 1
    return digits / divisor if has_digit and divisor <= 1e22 else _UNSURE


@cython.cfunc
def _price_of_float(value: float) -> float:
    """Rounds the float's `repr` to 15 digits, without making the `repr`.

    Scaled to 15 whole digits, the float differs from its `repr` by two roundings, each of at most
    1.12e-16 of its size. So they round alike, unless they are that near to a half.
    """
    if not 1e-7 <= value < 1e15:
        return _UNSURE
    scale = 1.0
    while value * (scale * 10) < 1e15:
        scale *= 10
    scaled = value * scale
    digits: i64 = int(scaled + 0.5)
    return digits / scale if abs(scaled - digits) < 0.5 - scaled * 2.3e-16 else _UNSURE


@cython.ccall
def read_time(value: Any) -> i64:
    """`parse_time`, faster."""
    moment: i64 = _UNSURE
    if type(value) is str:
        moment = _time_of_rfc3339(value)
        if moment == _UNSURE:
            moment = _time_of_epoch_text(value)
    elif type(value) is float:
        moment = _time_of_seconds(value)
        if moment == _UNSURE:
            moment = _time_of_epoch_text(repr(value))
    elif type(value) is Decimal:
        moment = _time_of_epoch_text(str(value))
    elif (whole := _plain_int(value)) != _UNSURE:
        moment = _time_of_epoch(whole, 0)
    if moment == _UNSURE:
        moment = parse_time(value)
    return moment


@cython.cfunc
def _time_of_epoch(whole: i64, millionths: i64) -> i64:
    """The number's size tells its unit: seconds, ms, µs or ns."""
    if whole < _E11:
        return whole * 1_000_000 + millionths
    if whole < _E14:
        return whole * 1000 + millionths // 1000
    return whole if whole < _E17 else whole // 1000


@cython.cfunc
def _time_of_epoch_text(text: str) -> i64:
    if len(text) > 28:  # past which `Decimal` rounds
        return _UNSURE
    whole: i64 = 0
    millionths: i64 = 0
    worth: i64 = 100_000  # of the fraction's next digit
    has_point = ends_in_digit = False
    for character in text:
        digit: i64 = ord(character) - ord("0")
        if character == "." and ends_in_digit and not has_point:
            has_point = True
        elif not 0 <= digit <= 9:
            return _UNSURE
        elif has_point:
            millionths += digit * worth
            worth //= 10
        elif whole < 9 * _E17:  # or it might not fit in 63 bits
            whole = 10 * whole + digit
        else:
            return _UNSURE
        ends_in_digit = character != "."
    return _time_of_epoch(whole, millionths) if ends_in_digit else _UNSURE


@cython.cfunc
def _time_of_seconds(value: float) -> i64:
    """Cuts the float's `repr` off at the microsecond, without making the `repr`.

    In this range each microsecond has a double of its own. If the float is one of those, that is
    its `repr`. If not, it lies between the same two microseconds as its `repr` does.
    """
    if not 1 <= value < 4e9:
        return _UNSURE
    nearest: i64 = int(value * 1e6 + 0.5)
    return nearest - 1 if nearest / 1e6 > value else nearest


@cython.cfunc
def _time_of_rfc3339(text: str) -> i64:
    """Reads `2013-10-07T09:30:00.125-04:00`. The fraction is optional, and the offset may be Z."""
    size = len(text)
    if not 20 <= size <= 35:
        return _UNSURE
    zone = size - 1 if text[size - 1] == "Z" else size - 6
    if not (zone == 19 or zone > 20):
        return _UNSURE

    # Iterating is several times faster than indexing.
    local: i64 = 0  # such as 20131007093000
    millionths: i64 = 0
    place: i64
    for place, character in enumerate(text):
        if place == zone:
            break
        digit: i64 = ord(character) - ord("0")
        if place in (4, 7):
            is_expected = character == "-"
        elif place == 10:
            is_expected = character in "T "
        elif place in (13, 16):
            is_expected = character == ":"
        elif place == 19:
            is_expected = character == "."
        else:
            is_expected = 0 <= digit <= 9
            if place < 19:
                local = 10 * local + digit
            elif place < 26:
                millionths = 10 * millionths + digit
        if not is_expected:
            return _UNSURE
    for _ in range(max(zone, 20), 26):
        millionths *= 10

    days = _days_since_1970(local // 1_000_000)
    seconds = _seconds_of_day(local % 1_000_000)
    offset = 0 if zone == size - 1 else _offset_sec(text, zone)
    if days == _UNSURE or seconds == _UNSURE or offset == _UNSURE:
        return _UNSURE
    return (days * 86_400 + seconds - offset) * 1_000_000 + millionths


@cython.cfunc
def _days_since_1970(date: i64) -> i64:
    """Takes a date such as 20131007. It reads only years in which every fourth is a leap year."""
    year, month, day = date // 10_000, date // 100 % 100, date % 100
    if not (1970 < year < 2100 and 1 <= month <= 12):
        return _UNSURE
    first = _days_before(year, month)
    is_in_month = 1 <= day <= 28 or 1 <= day <= _days_before(year, month + 1) - first
    return first + day - 1 if is_in_month else _UNSURE


@cython.cfunc
def _days_before(year: i64, month: i64) -> i64:
    # Years are counted from March, so that a leap day comes last. Then any five months in a row
    # have 153 days. 1 March 1968 is 671 days before 1970.
    months = (year - 1968) * 12 + month - 3
    return months // 12 * 1461 // 4 + (months % 12 * 153 + 2) // 5 - 671


@cython.cfunc
def _seconds_of_day(clock: i64) -> i64:
    """Takes a time of day such as 93000, which is 09:30:00."""
    hours, minutes, seconds = clock // 10_000, clock // 100 % 100, clock % 100
    is_valid = hours < 24 and minutes < 60 and seconds < 60
    return (hours * 60 + minutes) * 60 + seconds if is_valid else _UNSURE


@cython.cfunc
def _offset_sec(text: str, start: i64) -> i64:
    """Reads `-04:00`. An offset is whole minutes, so it is never taken for `_UNSURE`."""
    if text[start] not in "+-" or text[start + 3] != ":":
        return _UNSURE
    clock: i64 = 0
    for place in range(start + 1, start + 6):
        if place != start + 3:
            digit: i64 = ord(text[place]) - ord("0")
            if not 0 <= digit <= 9:
                return _UNSURE
            clock = 10 * clock + digit
    seconds = _seconds_of_day(100 * clock)
    return seconds if text[start] == "+" or seconds == _UNSURE else -seconds
