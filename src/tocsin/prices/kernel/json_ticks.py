"""Reads the usual JSON of ticks straight from its bytes into columns.

A general parser makes an object of every value, and that is most of what a tick then costs, even
with msgspec. But nearly every tick is *plain*: a flat object, in ASCII with no escapes, whose
fields are valid and spelt in the usual ways.

    {"symbol": "SPY", "price": 167.57, "ts": "2013-10-07T13:30:00.125Z", "seq": 7, "size": 100}

So this scanner reads plain ticks, and nothing else. It never refuses anything. Any other flat
object is cut out, and goes to `parse_json` and to `read_tick`'s rules. If the document has a nested
value, an error of syntax or too many of anything, the scanner gives it up, and the caller parses
all of it in the general way, which has the limits and the errors.
"""

from typing import Any

import cython

from tocsin.errors import Invalid
from tocsin.prices.kernel import ticks
from tocsin.prices.rules.quote import NO_SEQ
from tocsin.prices.rules.symbol import AssetType
from tocsin.text import MAX_JSON_VALUES, MAX_NAME_LENGTH, parse_json

if not cython.compiled:
    from tocsin.prices.kernel.c_types import i64
    from tocsin.prices.kernel.spellings import price_of_text, time_of_text, whole_of_text
    from tocsin.prices.kernel.ticks import TickColumns

_NO_SEQ = cython.declare(i64, NO_SEQ)
_MOST_VALUES = cython.declare(i64, MAX_JSON_VALUES)
_LONGEST_SYMBOL = cython.declare(i64, MAX_NAME_LENGTH)
_LONGEST_CURRENCY = cython.declare(i64, ticks.MAX_CURRENCY_LENGTH)
_END = cython.declare(i64, -1)  # in place of a byte
_USUAL_TICK_BYTES = 64

_ASSET_TYPES = {kind.value: kind for kind in AssetType}


def scan(data: bytes, arrived_at: i64, most_ticks: i64, *, may_be_lines: bool) -> Any:
    """The `TickColumns` of an array or of JSON Lines, or None if it was given up."""
    scanner = _Scanner(data, arrived_at, most_ticks)
    is_read = scanner.array() if scanner.take(ord("[")) else may_be_lines and scanner.lines()
    return scanner.columns if is_read else None


class _Scanner:
    """A method that returns False has met something that makes it give the document up."""

    def __init__(self, data: bytes, arrived_at: i64, most_ticks: i64) -> None:
        self.data, self.arrived_at, self.most_ticks = data, arrived_at, most_ticks
        self.columns = TickColumns(min(len(data) // _USUAL_TICK_BYTES + 1, most_ticks))
        self.at, self.size = 0, len(data)  # `at` is the next byte
        # What has been passed so far. `others` are the objects that were not plain.
        self.line_breaks = self.values = self.objects = self.others = 0
        # The object that is being read.
        self.tick, self.is_plain = self.columns.tick, True

    def array(self) -> bool:
        while self._object():
            if not self.take(ord(",")):
                return self.take(ord("]")) and self._next_mark() == _END
        return False

    def lines(self) -> bool:
        """Each object must have a line to itself."""
        while True:
            line = self.line_breaks
            if not self._object() or self.line_breaks != line:
                return False
            if self._next_mark() == _END:
                return self.line_breaks <= self.most_ticks
            if self.line_breaks == line:
                return False

    def _object(self) -> bool:
        if not self.take(ord("{")):
            return False
        start, tick = self.at - 1, self.tick
        tick.symbol = tick.currency = tick.asset_type = None
        tick.price, tick.time, tick.seq = -1.0, self.arrived_at, _NO_SEQ
        self.is_plain = True
        while True:
            if not self._field():
                return False
            if not self.take(ord(",")):
                break
        self.objects += 1
        self.values += 1
        if not self.take(ord("}")) or self.objects > self.most_ticks or self.values > _MOST_VALUES:
            return False
        if self.is_plain and tick.symbol is not None and tick.price >= 0:
            self.columns.append(tick)
            return True
        return self._other(self.data[start : self.at])

    def _other(self, text: bytes) -> bool:
        self.others += 1
        if self.others > 16 + self.objects // 4:  # one parse of them all is faster
            return False
        try:
            fields = parse_json(text)
        except Invalid:
            return False
        self.columns.add(fields, self.arrived_at)
        return True

    def _field(self) -> bool:
        if not self.take(ord('"')):
            return False
        key = self.at
        if not self._string():
            return False
        key_end = self.at - 1
        if not self.take(ord(":")):
            return False
        is_string = self.take(ord('"'))
        start = self.at
        if not (self._string() if is_string else self._bare_value()):
            return False
        self.values += 1
        if self.is_plain:
            end = self.at - 1 if is_string else self.at
            self.is_plain = self._store(key, key_end, start, end, is_string)
        return True

    def _store(self, key: i64, key_end: i64, start: i64, end: i64, is_string: bool) -> bool:
        """Puts a field in the tick. Returns whether the tick is still plain."""
        data, tick = self.data, self.tick
        is_null = not is_string and data[start] == ord("n")
        if _is_word(data, key, key_end, b"symbol"):
            tick.symbol = data[start:end].decode("ascii")
            return is_string and 0 < end - start <= _LONGEST_SYMBOL
        if _is_word(data, key, key_end, b"price"):
            tick.price = price_of_text(data, start, end)
        elif _is_word(data, key, key_end, b"ts"):
            tick.time = self.arrived_at if is_null else time_of_text(data, start, end)
            return tick.time >= 0
        elif _is_word(data, key, key_end, b"seq"):
            tick.seq = _NO_SEQ if is_null else whole_of_text(data, start, end)
            return is_null or tick.seq >= 0
        elif _is_word(data, key, key_end, b"currency"):
            tick.currency = None if is_null else data[start:end].decode("ascii")
            return is_null or (is_string and 0 < end - start <= _LONGEST_CURRENCY)
        elif _is_word(data, key, key_end, b"asset_type"):
            tick.asset_type = _ASSET_TYPES.get(data[start:end].decode("ascii"))
            return is_null or tick.asset_type is not None
        elif _is_word(data, key, key_end, b"in_stock"):  # with a price, true changes nothing
            return is_null or (not is_string and data[start] == ord("t"))
        return True

    def _string(self) -> bool:
        """Passes the rest of a string, whose opening quote has been taken."""
        data = self.data
        at: i64 = self.at
        while at < len(data):
            byte = data[at]
            at += 1
            if byte == ord('"'):
                self.at = at
                return True
            if byte == ord("\\"):
                self.is_plain = False
                at += 1  # what it escapes may be a quote
            elif not ord(" ") <= byte <= ord("~"):
                self.is_plain = False
        return False

    def _bare_value(self) -> bool:
        """Passes a number, `true`, `false` or `null`, or what may be meant for one."""
        data, start = self.data, self.at
        end: i64 = start
        while end < len(data) and data[end] not in b',} \t\r\n"[]{':
            end += 1
        self.at = end
        if not (
            _is_plain_number(data, start, end)
            or _is_word(data, start, end, b"null")
            or _is_word(data, start, end, b"true")
            or _is_word(data, start, end, b"false")
        ):
            self.is_plain = False
        return end > start

    def take(self, mark: i64) -> bool:
        """Passes any white space, and then the mark, if that is next."""
        byte: i64 = self.data[self.at] if self.at < self.size else _END
        if byte != mark and (byte > ord(" ") or self._next_mark() != mark):
            return False
        self.at += 1
        return True

    def _next_mark(self) -> i64:
        """Passes any white space, and returns the byte after it."""
        while self.at < self.size:
            byte = self.data[self.at]
            if byte in b"\r\n":
                self.line_breaks += 1
            elif byte not in b" \t":
                return byte
            self.at += 1
        return _END


def _is_word(data: bytes, start: i64, end: i64, word: bytes) -> bool:
    return end - start == len(word) and data.startswith(word, start)


def _is_plain_number(data: bytes, start: i64, end: i64) -> bool:
    """Whether this is a JSON number with no exponent."""
    if start < end and data[start] == ord("-"):
        start += 1
    point: i64 = end
    for place in range(start, end):
        if not ord("0") <= data[place] <= ord("9"):
            if point < end or data[place] != ord("."):
                return False
            point = place
    return start < point != end - 1 and (point == start + 1 or data[start] != ord("0"))
