"""Turns ticks into new quotes, and into paths for the symbols that need one.

A symbol's *zone* is the range of prices, and of time, in which none of its alerts can act. Nearly
every tick stays inside it, and then only the symbol's last quote is sent to the index. From the
first tick that leaves it, the index is sent a path as well (`paths.py`).
"""

from typing import NamedTuple

import cython
import numpy as np

from tocsin.prices.kernel import packed
from tocsin.prices.kernel.batch import Ints
from tocsin.prices.kernel.grouping import Grouped
from tocsin.prices.kernel.ingest_batch import IngestBatch, Position
from tocsin.prices.kernel.packed import Path
from tocsin.prices.kernel.snapshot import Snapshot
from tocsin.prices.kernel.verdicts import Verdict, Verdicts
from tocsin.prices.rules import ids
from tocsin.prices.rules.quote import StuckSeq

if not cython.compiled:
    from tocsin.prices.kernel.c_types import ByteBuffer, FloatView, IntView, i64
    from tocsin.prices.kernel.paths import PathWriter
    from tocsin.prices.kernel.quotes import LiveQuote, Records

_QUOTE_WORDS = cython.declare(i64, packed.QUOTE.itemsize // 8)
_ZONE_WORDS = cython.declare(i64, packed.ZONE.itemsize // 8)
_DUPLICATE = cython.declare(i64, Verdict.DUPLICATE.value)
_REDELIVERED = cython.declare(i64, Verdict.REDELIVERED.value)
_PRICE_JUMP = cython.declare(i64, Verdict.PRICE_JUMP.value)


class Update(NamedTuple):
    """What one partition is to commit.

    One with nothing to write is committed too, to prove that its snapshot, and so its verdicts,
    were current.
    """

    snapshot: Snapshot  # with the new quotes in it
    position: Position | None
    slots: Ints  # whose quotes have changed, in rising order
    paths: list[Path]


@cython.final
@cython.cclass
class Screen:
    """Screens a batch one partition at a time, so that Redis can commit each during the next."""

    _batch: IngestBatch
    _grouped: Grouped
    _stuck: list[StuckSeq]
    # For each tick, for each run, and for each symbol.
    _price: FloatView
    _time: IntView
    _seq: IntView
    _verdicts: ByteBuffer
    _starts: IntView
    _ends: IntView
    _first_runs: IntView
    _slots: IntView
    # The symbol at hand.
    _quote: LiveQuote
    _path: PathWriter
    _is_on_path: bool
    _falling: float
    _rising: float
    _cooling: float
    _last_row: i64  # of the ticks that were judged
    _last_time: i64  # of those that counted

    def __init__(self, batch: IngestBatch, grouped: Grouped, verdicts: Verdicts) -> None:
        """Ticks that have a verdict already are skipped. The others' are written to `verdicts`."""
        self._stuck = []
        self._batch, self._grouped, self._verdicts = batch, grouped, verdicts.data
        ticks = batch.ticks
        self._price, self._time, self._seq = ticks.price.data, ticks.time.data, ticks.seq.data
        self._starts, self._ends = grouped.starts.data, grouped.ends.data
        self._first_runs, self._slots = grouped.first_runs.data, grouped.slots.data
        self._quote, self._path = LiveQuote(), PathWriter()

    @property
    def stuck(self) -> list[StuckSeq]:
        return self._stuck

    def update(self, partition: int, snapshot: Snapshot) -> Update:
        """Screens the partition's ticks, and writes their quotes into `snapshot`."""
        own = self._grouped.partitions[partition]
        places: IntView = snapshot.locate(self._grouped.slots[own]).data
        first: i64 = own.start
        first_new_row: i64 = self._batch.rows_through(snapshot.position)
        quotes, zones, paths = Records(snapshot.quotes), Records(snapshot.zones), []
        slots = np.empty(len(places), np.int64)
        changed: IntView = slots.data
        count: i64 = 0

        for index in range(len(places)):
            symbol, place = first + index, places[index]
            self._begin(quotes, zones, place)
            ticks_before = self._quote.ticks
            for run in range(self._first_runs[symbol], self._first_runs[symbol + 1]):
                self._take(self._starts[run], self._ends[run], first_new_row)

            if self._quote.ticks != ticks_before:
                self._quote.store(quotes, place * _QUOTE_WORDS)
                changed[count] = self._slots[symbol]
                count += 1
            if self._is_on_path:
                paths.append(self._path.finish(self._slots[symbol], self._quote, self._last_time))
            if self._last_row >= 0 and self._verdicts[self._last_row] == _DUPLICATE:
                self._note_if_stuck(ids.symbol_id(partition, self._slots[symbol]))
        return Update(snapshot, self._batch.position_after(snapshot.position), slots[:count], paths)

    @cython.cfunc
    def _begin(self, quotes: Records, zones: Records, place: i64) -> None:
        self._quote.load(quotes, place * _QUOTE_WORDS)
        word = place * _ZONE_WORDS
        self._falling, self._rising = zones.floats[word], zones.floats[word + 1]
        self._cooling, self._quote.max_jump_pct = zones.floats[word + 2], zones.floats[word + 3]
        self._is_on_path, self._last_row = False, -1

    @cython.cfunc
    def _take(self, start: i64, end: i64, first_new_row: i64) -> None:
        """Takes one run of the symbol's ticks."""
        quote = self._quote
        for row in range(start, end):
            if self._verdicts[row]:
                continue
            if row < first_new_row:
                self._verdicts[row] = _REDELIVERED
                continue
            price, time, seq = self._price[row], self._time[row], self._seq[row]
            self._last_row = row
            verdict = quote.sequencer.verdict_on(time, seq)
            if verdict:
                self._verdicts[row] = verdict
                continue

            if not self._is_on_path and self._leaves_zone(price, time):
                self._is_on_path = True
                self._path.add(quote, quote.sequencer.clock)
            held_at = quote.sequencer.clock - quote.held_age
            if quote.flags and quote.confirm_held(price) and self._is_on_path:
                self._path.add(quote, held_at)
            if not quote.accept(price, time, seq):
                self._verdicts[row] = _PRICE_JUMP
            if self._is_on_path:
                self._last_time = time
                self._path.add_if_changed(quote, time)

    @cython.cfunc
    @cython.inline
    def _leaves_zone(self, price: float, time: i64) -> bool:
        """A flag, as on a sold-out product or before a first tick, may change and move alerts."""
        if self._rising == 0:  # no level is 0, so the symbol has never had an alert
            return False
        if self._quote.flags or price <= self._falling or price >= self._rising:
            return True
        return time >= self._cooling or self._quote.sequencer.clock >= self._cooling

    @cython.cfunc
    def _note_if_stuck(self, symbol_id: i64) -> None:
        sequencer, seq = self._quote.sequencer, self._seq[self._last_row]
        if sequencer.looks_new(self._time[self._last_row], seq):
            self._stuck.append(StuckSeq(symbol_id, sequencer.last_seq, seq))
