"""Turns a batch's symbol names into ids, without making a `str` of each."""

import secrets
import threading
from collections.abc import Mapping, Sequence

import cython
import numpy as np

from tocsin.prices.kernel.batch import Ints
from tocsin.prices.kernel.names import as_text

if not cython.compiled:
    from tocsin.prices.kernel.c_types import ByteBuffer, ByteView, IntView, i64, u64

UNKNOWN = -1

_NEWLINE = cython.declare(i64, 10)
_ALL_BITS = cython.declare(u64, 2**64 - 1)
# An entry is three words: a name's hash (never 0), where its line starts in the text, and its id.
_ENTRY = cython.declare(i64, 3)


@cython.final
@cython.cclass
class NameTable:
    """A hash table with linear probing, at most half full. Threads may share it."""

    _lock: object
    _factor: u64  # secret, so that nobody can choose names that collide
    _entries: IntView
    _mask: i64
    _count: i64
    _text: ByteBuffer  # every name, a line each
    _text_size: i64
    _end: i64  # of the line that was hashed last, past its newline

    def __init__(self, factor: u64 = 0) -> None:
        self._lock = threading.Lock()
        self._factor = factor or secrets.randbits(64) | 1
        self._entries, self._mask, self._count = np.zeros(64 * _ENTRY, np.int64).data, 63, 0
        self._text, self._text_size = bytearray(1024), 0

    def __len__(self) -> int:
        return self._count

    def find(self, names: Sequence[str]) -> Ints:
        """The id of each name, or `UNKNOWN`."""
        lines: ByteView = _as_lines(names)
        result = np.empty(len(names), np.int64)
        found: IntView = result.data
        unknown: i64 = UNKNOWN
        with self._lock:
            self._end = 0
            for index in range(len(found)):
                start = self._end
                entry = self._entry_for(self._hash(lines, start), lines, start)
                found[index] = self._entries[entry + 2] if self._entries[entry] else unknown
        return result

    def add(self, ids: Mapping[str, int]) -> None:
        lines: ByteView = _as_lines(list(ids))
        with self._lock:
            self._make_room(len(ids), len(lines))
            self._end = 0
            for symbol_id in ids.values():
                start = self._end
                hashed = self._hash(lines, start)
                entry = self._entry_for(hashed, lines, start)
                if not self._entries[entry]:
                    self._entries[entry], self._entries[entry + 1] = hashed, self._text_size
                    self._count += 1
                    for place in range(start, self._end):
                        self._text[self._text_size] = lines[place]
                        self._text_size += 1
                self._entries[entry + 2] = symbol_id

    @cython.cfunc
    @cython.inline
    def _hash(self, lines: ByteView, start: i64) -> i64:
        """Hashes the line that starts there, and sets `_end`."""
        hashed: u64 = 1
        while lines[start] != _NEWLINE:
            hashed = (hashed ^ lines[start]) * self._factor & _ALL_BITS
            start += 1
        self._end = start + 1
        return ((hashed ^ hashed >> 32) * self._factor & _ALL_BITS) >> 32 << 1 | 1

    @cython.cfunc
    @cython.inline
    def _entry_for(self, hashed: i64, lines: ByteView, start: i64) -> i64:
        """The first word of the line's entry, or of the free one that it would get."""
        place = hashed >> 1
        while True:
            entry = (place & self._mask) * _ENTRY
            stored = self._entries[entry]
            if not stored or (stored == hashed and self._is_at(entry, lines, start)):
                return entry
            place += 1

    @cython.cfunc
    @cython.inline
    def _is_at(self, entry: i64, lines: ByteView, start: i64) -> bool:
        """Both lines end in a newline, so a shorter one differs before its end is passed."""
        shift = self._entries[entry + 1] - start
        while start < self._end and self._text[start + shift] == lines[start]:
            start += 1
        return start == self._end

    @cython.cfunc
    def _make_room(self, names: i64, text_size: i64) -> None:
        if self._text_size + text_size > len(self._text):
            self._text = bytearray(self._text) + bytes(len(self._text) + text_size)
        if 2 * (self._count + names) <= self._mask:
            return
        while 2 * (self._count + names) > self._mask:
            self._mask = 2 * self._mask + 1
        old = self._entries
        self._entries = np.zeros((self._mask + 1) * _ENTRY, np.int64).data
        for entry in range(len(old) // _ENTRY):
            if old[entry * _ENTRY]:
                place = old[entry * _ENTRY] >> 1 & self._mask
                while self._entries[place * _ENTRY]:
                    place = place + 1 & self._mask
                for word in range(_ENTRY):
                    self._entries[place * _ENTRY + word] = old[entry * _ENTRY + word]


def _as_lines(names: Sequence[str]) -> bytes:
    return (as_text(names) + "\n").encode()
