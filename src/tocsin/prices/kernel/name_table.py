"""Turns a batch's symbol names into ids, without making a `str` of each.

Most of a look-up's time is spent waiting for memory. So a name of up to eight bytes, such as
`AAPL`, is its own 64-bit key, and finding it reads one place. A longer name's key is a hash, and
the name is then compared in full. The places of many names are fetched together, so that the
processor waits for them all at once.
"""

import secrets
import threading
from collections.abc import Mapping, Sequence

import cython
import numpy as np

from tocsin.prices.kernel.batch import Ints
from tocsin.prices.kernel.names import as_text

if not cython.compiled:
    from tocsin.prices.kernel.c_types import ByteBuffer, ByteView, IntView, Uint64View, i64, u64

UNKNOWN = -1

_NEWLINE = cython.declare(u64, 10)  # no name has one, so as a key's last byte it marks a hash
# An entry's words: a key, or 0 if it is free; an id; and where a long name's line starts.
_ENTRY = cython.declare(i64, 3)
_ID = cython.declare(i64, 1)
_TEXT = cython.declare(i64, 2)
_AT_ONCE = cython.declare(i64, 128)
_ALL_BITS = cython.declare(u64, 2**64 - 1)


@cython.final
@cython.cclass
class _Keys:
    """Some names as lines of UTF-8, and the key of each."""

    lines: ByteView
    starts: IntView  # with one more, for the end
    keys: Uint64View

    def __init__(self, names: Sequence[str], factor: u64) -> None:
        lines: ByteView = (as_text(names) + "\n").encode()
        starts: IntView = np.zeros(len(names) + 1, np.int64).data
        keys: Uint64View = np.empty(len(names), np.uint64).data
        end: i64 = 0
        for index in range(len(keys)):
            start = end
            key: u64 = 0
            hashed: u64 = 1
            while lines[end] != _NEWLINE:
                key = (key << 8 | lines[end]) & _ALL_BITS
                hashed = (hashed ^ lines[end]) * factor & _ALL_BITS
                end += 1
            keys[index] = key if 0 < end - start <= 8 else hashed >> 8 << 8 | _NEWLINE
            end += 1
            starts[index + 1] = end
        self.lines, self.starts, self.keys = lines, starts, keys


@cython.final
@cython.cclass
class NameTable:
    """A hash table with linear probing, at most half full. Threads may share it.

    A name has no newline and no NUL, as no symbol has.
    """

    _lock: threading.Lock
    _factor: u64  # secret, so that nobody can choose names that collide
    _count: i64
    _bits: i64  # of the number of entries
    _entries: Uint64View  # a *place* is the first word of one
    _text: ByteBuffer  # the names whose keys are hashes, a line each
    _text_size: i64

    def __init__(self, factor: u64 = 0) -> None:
        self._lock = threading.Lock()
        self._factor = factor or secrets.randbits(64) | 1
        self._count, self._text, self._text_size = 0, bytearray(1024), 0
        self._allocate(6)

    def __len__(self) -> int:
        return self._count

    def find(self, names: Sequence[str]) -> Ints:
        """The id of each name, or `UNKNOWN`."""
        wanted, result = _Keys(names, self._factor), np.empty(len(names), np.int64)
        found: IntView = result.data
        unknown: i64 = UNKNOWN
        with self._lock:
            for index in range(len(found)):
                if index % _AT_ONCE == 0:
                    self._fetch(wanted, index, found)
                place = self._place_for(wanted, index)
                symbol_id: i64 = self._entries[place + _ID]
                found[index] = symbol_id if self._entries[place] else unknown
        return result

    def add(self, ids: Mapping[str, int]) -> None:
        new = _Keys(list(ids), self._factor)
        with self._lock:
            self._make_room(len(ids), len(new.lines))
            index: i64
            for index, symbol_id in enumerate(ids.values()):
                place = self._place_for(new, index)
                if not self._entries[place]:
                    self._fill(place, new, index)
                self._entries[place + _ID] = symbol_id

    @cython.cfunc
    def _fetch(self, names: _Keys, first: i64, scratch: IntView) -> None:
        """Reads the next names' entries and text into the cache. With no branch, reads overlap."""
        for index in range(first, min(first + _AT_ONCE, len(scratch))):
            place = self._first_place(names.keys[index])
            scratch[index] = self._text[self._entries[place + _TEXT]] + (self._entries[place] & 1)

    @cython.cfunc
    @cython.inline
    def _place_for(self, names: _Keys, index: i64) -> i64:
        """Where the name is, or else the free place that it would get."""
        key = names.keys[index]
        place = self._first_place(key)
        while self._entries[place]:
            is_alike: bool = self._entries[place] == key
            if is_alike and (key & 0xFF != _NEWLINE or self._has_text(place, names, index)):
                break
            place = self._place_after(place)
        return place

    @cython.cfunc
    @cython.inline
    def _first_place(self, key: u64) -> i64:
        entry: i64 = ((key ^ key >> 32) * self._factor & _ALL_BITS) >> (64 - self._bits)
        return entry * _ENTRY

    @cython.cfunc
    @cython.inline
    def _place_after(self, place: i64) -> i64:
        return place + _ENTRY if place + _ENTRY < len(self._entries) else 0

    @cython.cfunc
    def _has_text(self, place: i64, names: _Keys, index: i64) -> bool:
        """Both lines end in a newline, so a shorter one differs before its end is passed."""
        at, end = names.starts[index], names.starts[index + 1]
        shift: i64 = self._entries[place + _TEXT]
        shift -= at
        while at < end and self._text[at + shift] == names.lines[at]:
            at += 1
        return at == end

    @cython.cfunc
    def _fill(self, place: i64, names: _Keys, index: i64) -> None:
        self._count += 1
        self._entries[place] = names.keys[index]
        if names.keys[index] & 0xFF == _NEWLINE:
            self._entries[place + _TEXT] = self._text_size
            for at in range(names.starts[index], names.starts[index + 1]):
                self._text[self._text_size] = names.lines[at]
                self._text_size += 1

    @cython.cfunc
    def _make_room(self, names: i64, text_size: i64) -> None:
        if self._text_size + text_size > len(self._text):
            self._text = bytearray(self._text) + bytes(len(self._text) + text_size)
        needed: int = 2 * (self._count + names)
        if needed.bit_length() <= self._bits:
            return
        entries = self._entries
        self._allocate(needed.bit_length())
        for entry in range(len(entries) // _ENTRY):
            old = entry * _ENTRY
            if entries[old]:
                place = self._first_place(entries[old])
                while self._entries[place]:
                    place = self._place_after(place)
                for word in range(_ENTRY):
                    self._entries[place + word] = entries[old + word]

    @cython.cfunc
    def _allocate(self, bits: i64) -> None:
        self._bits, self._entries = bits, np.zeros(_ENTRY << bits, np.uint64).data
