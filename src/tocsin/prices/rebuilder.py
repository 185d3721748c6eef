"""Builds partitions of the index from SQL: quotes, symbols, and each alert in the phase it had."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from tocsin.prices.index import build, symbols, ticks
from tocsin.prices.index.build import Build, Mark
from tocsin.prices.index.partition import Index, Partition, Refusal, Refused
from tocsin.prices.recorder import Recorder
from tocsin.prices.relay import MESSAGES_PER_STEP, Relay
from tocsin.prices.store import alerts as alert_store
from tocsin.prices.store import quotes as quote_store
from tocsin.prices.store import symbols as symbol_store
from tocsin.storage import cursors, outbox
from tocsin.storage.cursors import Cursor
from tocsin.storage.database import Database, Transaction
from tocsin.times import Clock

log = logging.getLogger(__name__)

ROWS_PER_PAGE = 1000

T = TypeVar("T")


class Rebuilder:
    def __init__(
        self, database: Database, index: Index, recorder: Recorder, relay: Relay, clock: Clock
    ) -> None:
        self._database = database
        self._index = index
        self._recorder = recorder
        self._relay = relay
        self._clock = clock

    def broken(self) -> list[int]:
        """Partitions with no mark, half built, or behind what SQL has recorded of them."""
        recorded = self._cursors()  # before the marks, which are then never behind by chance
        marks = build.read_marks(self._index)
        return [p for p, mark in enumerate(marks) if not _is_sound(mark, recorded[p])]

    def step(self) -> bool:
        """Rebuilds each broken partition that nobody else is rebuilding."""
        for number in self.broken():
            # A peer may have built it since the list was made.
            recorded = self._cursors()[number]
            if _is_sound(build.read_mark(self._index[number]), recorded):
                continue
            try:
                count = self.rebuild(number)
            except Refused:
                continue
            log.debug("Built partition %d with %d alerts", number, count)
        return False

    def rebuild(self, number: int) -> int:
        """Returns the number of alerts loaded. Raises `Refused` if someone else has the lease."""
        partition = self._index[number]
        job = Build(partition)
        slots = job.close()
        old = self._save_what_is_left(partition, job)
        generation = self._start_generation(partition, old)

        with self._database.read() as tx:
            slots = max(slots, symbol_store.slots_used(tx, number))
            positions = quote_store.read_positions(tx, number)
        job.wipe(slots)
        for quotes in self._pages(partial(quote_store.page_of_partition, partition=number)):
            job.load_quotes(dict(quotes))

        # From here the index takes edits. Whatever it refused until now was committed before
        # the reads below, and so is found by one of them.
        job.begin(generation, positions)
        count = self._load(partition, job, generation)
        job.open(generation)
        return count

    def _save_what_is_left(self, partition: Partition, job: Build) -> Cursor:
        """Records all that the old generation still holds, so that rebuilding loses nothing."""
        mark = build.read_mark(partition)
        if mark is not None and mark.follows(self._cursors()[partition.number]):
            ticks.finish(partition)
            for refused in ticks.checkpoint(self._index, [partition.number])[1]:
                raise refused
        while True:
            reached, moved = self._recorder.record([partition.number], wait=True)
            job.close()
            if not moved:
                return reached[partition.number]

    def _start_generation(self, partition: Partition, old: Cursor) -> int:
        # From the clock, so that a database restored from a backup never reuses one.
        generation = max(old.generation + 1, self._clock() // 1000)
        with self._database.write() as tx:
            if cursors.lock(tx, [partition.number], wait=True)[partition.number] != old:
                raise Refused(partition, Refusal.BUSY)
            cursors.save(tx, {partition.number: Cursor(generation, 0)})
        return generation

    def _load(self, partition: Partition, job: Build, generation: int) -> int:
        number, count = partition.number, 0
        for page in self._pages(partial(symbol_store.page_of_partition, partition=number)):
            listings = [symbols.Listing(s.symbol_id, s.symbol, s.settings) for s in page]
            symbols.register(partition, generation, listings)
            job.renew()
        for placements in self._pages(partial(alert_store.page_of_partition, partition=number)):
            job.load_alerts(placements)
            count += len(placements)
        for keys in self._pages(partial(outbox.page, partition=number), MESSAGES_PER_STEP):
            self._relay.apply(keys)
            job.renew()
        return count

    def _pages(
        self, read: Callable[[Transaction, int, T | None], list[T]], size: int = ROWS_PER_PAGE
    ) -> Iterator[list[T]]:
        """A short read for each page, so that no snapshot stays open for a whole rebuild."""
        last = None
        while True:
            with self._database.read() as tx:
                page = read(tx, size, last)
            if page:
                yield page
            if len(page) < size:
                return
            last = page[-1]

    def _cursors(self) -> dict[int, Cursor]:
        with self._database.read() as tx:
            return cursors.read_all(tx)


def _is_sound(mark: Mark | None, recorded: Cursor) -> bool:
    return mark is not None and mark.is_open and mark.follows(recorded)
