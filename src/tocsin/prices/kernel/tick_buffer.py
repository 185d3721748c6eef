"""Gathers ticks on their way into frames, and groups them by symbol.

Ticks come with their symbols mixed, and a frame wants each symbol's together. So the buffer numbers
each symbol as it first comes, and keeps a tick as five numbers. Grouping is then a counting sort,
which is stable, and whatever must be done with a name is done once for all of its ticks.
"""

import secrets
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import cython
import numpy as np

from tocsin import times
from tocsin.errors import Invalid
from tocsin.prices.kernel.batch import Floats, Ints
from tocsin.prices.kernel.ticks import Tick
from tocsin.prices.kernel.verdicts import Verdict
from tocsin.prices.rules.symbol import AssetType

if not cython.compiled:
    from tocsin.prices.kernel.c_types import ByteView, FloatView, IntView, i64
    from tocsin.prices.kernel.ticks import TickReader

Label = tuple[str | None, AssetType | None]  # a currency and an asset type
NO_LABEL: Label = (None, None)

# A tick dated further ahead of the clock than this is refused.
MOST_AHEAD = times.MINUTE

_UNSTAMPED = cython.declare(i64, times.EARLIEST - 1)
_CRC_OF_BYTE = cython.declare(
    IntView, np.array([zlib.crc32(bytes([n]), 2**32 - 1) ^ (2**32 - 1) for n in range(256)]).data
)
_LOW_32 = cython.declare(i64, 2**32 - 1)
_KINDS = (np.int64, np.int64, np.float64, np.int64, np.int64)
_FACTOR = cython.declare(i64, secrets.randbits(63) | 1)  # so that no input collides every time


class TickTable(NamedTuple):
    """Ticks in the order that they came. The lists may have repeats, and unused entries."""

    symbols: list[str]
    labels: list[Label]
    # For each tick. The first two are places in the lists above.
    symbol: Ints
    label: Ints
    price: Floats
    time: Ints
    seq: Ints


@cython.final
@cython.cclass
class TickBuffer:
    """It has no lock of its own."""

    _size: i64
    _room: i64
    _symbols: dict[Any, Any]
    _labels: dict[Any, Any]
    _arrays: list[Any]
    _symbol: IntView
    _label: IntView
    _price: FloatView
    _time: IntView
    _seq: IntView

    def __init__(self) -> None:
        self._arrays = [np.empty(0, kind) for kind in _KINDS]
        self.clear()
        self._grow(64)

    def __len__(self) -> int:
        return self._size

    def clear(self) -> None:
        self._size = self._room = 0
        self._symbols, self._labels = {}, {NO_LABEL: 0}

    def table(self) -> TickTable:
        """What it holds, with each symbol listed once. It is valid until the next change."""
        columns = [array[: self._size] for array in self._arrays]
        return TickTable(list(self._symbols), list(self._labels), *columns)

    def add(self, tick: Tick) -> None:
        self._add(tick.symbol, tick.price, tick.time, tick.seq, tick.currency, tick.asset_type)

    def extend(self, table: TickTable) -> None:
        end = self._size + len(table.price)
        if end > len(self._price):
            self._grow(end)
        symbol, label, price, time, seq = [array[self._size : end] for array in self._arrays]
        _renumber(table.symbol.data, table.symbols, self._symbols, symbol.data)
        _renumber(table.label.data, table.labels, self._labels, label.data)
        price[:], time[:], seq[:] = table.price, table.time, table.seq
        self._size, self._room = end, 0

    def read_all(self, items: Iterable[object], arrived_at: i64) -> None:
        """Raises `Invalid` at the first item that is not a valid tick."""
        tick: TickReader = TickReader()
        for item in items:
            try:
                tick.read(item, arrived_at)
            except Invalid as error:
                raise Invalid(error.code, error.detail, f"ticks[{self._size}]") from None
            self._add(tick.symbol, tick.price, tick.time, tick.seq, tick.currency, tick.asset_type)

    def allow(self, room: i64) -> None:
        """Says how many more ticks `read_live` may add before it must ask for room."""
        self._room = room

    def read_live(
        self,
        items: Iterable[object],
        lock: Any,
        ask_for_room: Callable[[], None],
        refused: Any,
    ) -> None:
        """Adds each tick as it comes, so that another thread can take it while `items` waits.

        It holds `lock` only to add a tick, or to count one in the `Counter` of the `refused`.
        """
        tick: TickReader = TickReader()
        horizon: i64 = _UNSTAMPED
        acquire, release = lock.acquire, lock.release
        for item in items:
            try:
                tick.read(item, _UNSTAMPED)
            except Invalid as error:
                with lock:
                    refused[error.code] += 1
                continue
            time: i64 = times.now() if tick.time == _UNSTAMPED else tick.time
            if self._room <= 0:
                ask_for_room()
            if time > horizon:  # only then is the clock worth reading again
                horizon = times.now() + MOST_AHEAD
            if time > horizon:
                with lock:
                    refused[Verdict.FUTURE_TIME.reason] += 1
                continue
            acquire()  # `with` would look up both methods for each tick
            try:
                self._add(tick.symbol, tick.price, time, tick.seq, tick.currency, tick.asset_type)
            finally:
                release()

    @cython.cfunc
    def _add(
        self, symbol: object, price: float, time: i64, seq: i64, currency: object, kind: object
    ) -> None:
        row = self._size
        if row == len(self._price):
            self._grow(row + 1)
        self._symbol[row] = _number_of(symbol, self._symbols)
        self._price[row], self._time[row], self._seq[row] = price, time, seq
        has_label = currency is not None or kind is not None
        self._label[row] = _number_of((currency, kind), self._labels) if has_label else 0
        self._size += 1
        self._room -= 1

    @cython.cfunc
    def _grow(self, least: i64) -> None:
        arrays = [np.empty(max(least, 2 * self._size), kind) for kind in _KINDS]
        for new, old in zip(arrays, self._arrays, strict=True):
            new[: self._size] = old[: self._size]
        self._arrays = arrays
        self._symbol, self._label, self._price, self._time, self._seq = [
            a.data for a in self._arrays
        ]


@cython.cfunc
def _number_of(key: Any, numbers: dict[Any, Any]) -> i64:
    number = numbers.get(key)
    if number is None:
        number = numbers[key] = len(numbers)
    found: i64 = number
    return found


@cython.cfunc
def _renumber(places: IntView, keys: list[Any], numbers: dict[Any, Any], out: IntView) -> None:
    """Looks up each of the `keys` once, and only if it is used."""
    known: IntView = np.full(len(keys), -1).data
    for row in range(len(places)):
        place = places[row]
        if known[place] < 0:
            known[place] = _number_of(keys[place], numbers)
        out[row] = known[place]


def pick(items: list[Any], places: IntView) -> list[Any]:
    return [items[places[index]] for index in range(len(places))]


def find_prefixes(names: list[Any], prefixes: IntView) -> None:
    """Makes a number of each name's first nine characters, or of those up to one that isn't ASCII.

    Names whose numbers differ sort as their numbers do.
    """
    for index in range(len(names)):
        name: str = names[index] if type(names[index]) is str else str.__str__(names[index])
        prefix: i64 = 0
        code: i64 = 0
        for place in range(9):
            is_past_end = place >= len(name) or (place > 0 and code in (0, 127))
            code = 0 if is_past_end else min(ord(name[place]), 127)
            prefix = prefix << 7 | code
        prefixes[index] = prefix


def find_partitions(lines: ByteView, partitions: i64, found: IntView) -> None:
    """`ids.partition_for` for each line, which ends in a newline. Calling zlib costs far more."""
    line: i64 = 0
    crc: i64 = _LOW_32
    for place in range(len(lines)):
        if lines[place] == 10:
            found[line] = (crc ^ _LOW_32) % partitions
            line, crc = line + 1, _LOW_32
        else:
            crc = _CRC_OF_BYTE[(crc ^ lines[place]) & 255] ^ crc >> 8


def sort_rows(keys: IntView, starts: IntView, rows: IntView) -> None:
    """Lists the rows by key, stably. `starts` has where each key's begin, and is used up."""
    for row in range(len(keys)):
        rows[starts[keys[row]]] = row
        starts[keys[row]] += 1


def number_objects(values: list[Any], numbers: IntView) -> list[Any]:
    """Numbers the values from 0, and returns the value of each number.

    Equal strings share a number. Other things must be one object, since `1 == True`.
    """
    known: dict[Any, Any] = {}
    distinct: list[Any] = []
    for row in range(len(values)):
        value = values[row]
        numbers[row] = _number_of(value if isinstance(value, str) else id(value), known)
        if numbers[row] == len(distinct):
            distinct.append(value)
    return distinct


def number_records(words: IntView, width: i64, numbers: IntView, firsts: IntView) -> int:
    """Numbers records of `width` words from 0, so that equal ones share a number.

    `firsts` gets the first row of each number. Returns how many numbers there are.
    """
    count: i64 = 0
    # A hash table with linear probing, at most half full. A slot has 1 more than a first row.
    slots: IntView = np.zeros(2 << int.bit_length(len(numbers)), np.int64).data
    mask: i64 = len(slots) - 1
    for row in range(len(numbers)):
        mixed: i64 = 0
        for word in range(width):
            mixed = (mixed ^ words[row * width + word]) * _FACTOR
            if not cython.compiled:
                mixed %= 2**64
            mixed ^= mixed >> 32
        slot: i64 = (mixed * _FACTOR >> 32) & mask
        while slots[slot]:
            first: i64 = slots[slot] - 1
            difference: i64 = 0
            for word in range(width):
                difference |= words[row * width + word] ^ words[first * width + word]
            if not difference:
                numbers[row] = numbers[first]
                break
            slot = (slot + 1) & mask
        else:
            slots[slot], firsts[count], numbers[row] = row + 1, row, count
            count += 1
    return count
