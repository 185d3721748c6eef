"""Moves the index's streams into SQL, each entry exactly once.

A stream's cursor is locked and advanced in the transaction that records its entries. So any
process may record at any time: a request that must wait for SQL does the work itself.
"""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

from tocsin.errors import Unavailable
from tocsin.logs import trail
from tocsin.prices import ledger
from tocsin.prices.announcer import Announcer
from tocsin.prices.index import build, stream
from tocsin.prices.index.partition import Index, Refused
from tocsin.prices.index.stream import Entry
from tocsin.prices.records import Fire
from tocsin.prices.store import fires as fire_store
from tocsin.prices.store import progress, quotes
from tocsin.storage import cursors, outbox
from tocsin.storage.cursors import Cursor
from tocsin.storage.database import Database, Transaction
from tocsin.storage.meter import Count, Latency, Meter
from tocsin.times import Clock

CHANGES_PER_TRANSACTION = 5000
_CATCH_UP_SEC = 1.0
_FIRES_PER_LINE = 100

Listener = Callable[[Sequence[Fire]], None]


class Recorder:
    def __init__(
        self,
        database: Database,
        index: Index,
        announcer: Announcer,
        meter: Meter,
        clock: Clock,
        store_id: str,
    ) -> None:
        self._meter = meter
        self._database = database
        self._index = index
        self._announcer = announcer
        self._clock = clock
        self._store_id = store_id
        # Told of fires after the commit, so a crash can skip them: for display, not delivery.
        self.listeners: list[Listener] = []

    def step(self) -> bool:
        """Records some of every stream that nobody else is recording."""
        waiting = stream.with_backlog(self._index)
        return bool(waiting) and bool(self.record(waiting, wait=False)[1])

    def catch_up(self, partition: int) -> None:
        """Records what the partition's stream holds now, unless that takes long."""
        mark = build.read_mark(self._index[partition])
        if mark is None:
            raise _lost()
        self.record_through({partition: mark.written}, _CATCH_UP_SEC)

    def record_through(self, targets: Mapping[int, Cursor], patience_sec: float) -> None:
        """Returns once SQL has these entries, by partition. Raises if it won't, or not soon."""
        deadline = time.monotonic() + patience_sec
        while targets:
            reached, moved = self.record(targets.keys(), wait=True)
            if any(reached[p].generation != target.generation for p, target in targets.items()):
                raise _lost()
            targets = {p: target for p, target in targets.items() if reached[p] < target}
            if targets.keys() - moved:
                raise _lost()
            if targets and time.monotonic() > deadline:
                raise Unavailable("recording_behind", "Fires are still being recorded.")

    def record(
        self, partitions: Collection[int], *, wait: bool
    ) -> tuple[dict[int, Cursor], set[int]]:
        """One transaction. Returns the cursors that it locked, and which of them it moved."""
        with self._database.write() as tx:
            locked = cursors.lock(tx, partitions, wait=wait)
            # An equal share each, so that one partition's burst doesn't hold up the others.
            share = CHANGES_PER_TRANSACTION // max(len(locked), 1)
            taken = {p: entries for p in locked if (entries := self._take(p, locked[p], share))}
            moved = {partition: entries[-1].cursor for partition, entries in taken.items()}
            fires = self._store(tx, taken) if taken else []
            cursors.save(tx, moved)

        if fires:
            self._report(fires)
        # Dying here leaves recorded entries in the stream. The cursor is past them, and the
        # next call trims them.
        for partition, cursor in (locked | moved).items():
            with suppress(Refused):
                stream.trim(self._index[partition], cursor)
        return locked | moved, set(moved)

    def _report(self, fires: Sequence[Fire]) -> None:
        now = self._clock()
        self._meter.add(Count.FIRES, len(fires))
        self._meter.observe(Latency.TICK_TO_FIRE, (now - fire.fired_at for fire in fires))
        for first in range(0, len(fires), _FIRES_PER_LINE):
            fire_ids = [fire.fire_id for fire in fires[first : first + _FIRES_PER_LINE]]
            trail.info("Recorded fires", extra={"fields": {"fire_ids": fire_ids}})
        for listener in self.listeners:
            listener(fires)

    def _take(self, partition: int, after: Cursor, share: int) -> list[Entry]:
        entries = []
        for entry in stream.read(self._index[partition], after):
            entries.append(entry)
            share -= len(entry)
            if share <= 0:
                break
        return entries

    def _store(self, tx: Transaction, taken: Mapping[int, list[Entry]]) -> list[Fire]:
        entries = [(partition, entry) for partition in taken for entry in taken[partition]]
        changes = [change for _, entry in entries for change in entry.changes]

        alerts = progress.lock(tx, ledger.alerts_moved_by(changes))
        fires = ledger.apply(changes, alerts, self._store_id)
        progress.save(tx, alerts.values())
        fire_store.insert(tx, fires, self._clock())
        self._announcer.announce(tx, fires, alerts, self._clock())
        outbox.delete(tx, ledger.messages_settled_by(changes))

        quotes.save(
            tx,
            {symbol: q for _, entry in entries for symbol, q in entry.quotes.items()},
            {symbol: q for _, e in entries if e.is_checkpoint for symbol, q in e.quotes.items()},
        )
        quotes.save_positions(
            tx, {(p, source): at for p, entry in entries for source, at in entry.positions.items()}
        )
        return fires


def _lost() -> Unavailable:
    return Unavailable("index_unavailable", "The index was rebuilt or lost in the meantime.")
