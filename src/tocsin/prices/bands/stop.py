"""Stops a hot symbol for a moment: its bands at the same tick, and SQL with all that they did."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from tocsin.errors import Unavailable
from tocsin.prices import ids
from tocsin.prices.index import build, pauses, ticks
from tocsin.prices.index.partition import Index, Refusal, Refused
from tocsin.prices.index.patience import persist_each
from tocsin.prices.index.pauses import Pause
from tocsin.prices.recorder import Recorder
from tocsin.prices.store import bands as store
from tocsin.storage import cursors
from tocsin.storage.cursors import Cursor
from tocsin.storage.database import Database, Transaction

_PATIENCE_SEC = 0.5  # for which other symbols may be kept waiting
_LOOKS, _PAUSE_SEC = 20, 0.005


@dataclass
class Stopped:
    pauses: dict[int, Pause]
    index: Index
    recorder: Recorder
    database: Database
    band_ids: Collection[int]
    reached: dict[int, Cursor]
    has_changed_sql: bool = False

    def of(self, band_id: int) -> Pause:
        return self.pauses[ids.partition_of(band_id)]

    def drain(self) -> None:
        attempt = partial(ticks.checkpoint, self.index)
        self.reached = persist_each(attempt, self.pauses, _PATIENCE_SEC)
        self.recorder.record_through(self.reached, _PATIENCE_SEC, only=self.band_ids)

    @contextmanager
    def changing_sql(self) -> Iterator[Transaction]:
        """If the block ends badly, or anything after it, the partitions are rebuilt from SQL."""
        with self.database.write() as tx:
            # A rebuild that has begun might not see this change.
            if cursors.lock(tx, self.pauses, wait=True) != self.reached:
                raise Unavailable("index_unavailable", "The index was rebuilt in the meantime.")
            self.has_changed_sql = True
            yield tx


class Stopper:
    def __init__(self, database: Database, index: Index, recorder: Recorder) -> None:
        self._database = database
        self._index = index
        self._recorder = recorder
        self._offsets: dict[int, tuple[int, int]] = {}  # by band: a lead in ticks, and the clock

    @contextmanager
    def stopped(self, band_ids: list[int], *, in_step: Collection[int] = ()) -> Iterator[Stopped]:
        """The first band is the symbol itself. Those `in_step` must have had just its ticks."""
        with build.leasing(self._index) as leases:
            stop = Stopped({}, self._index, self._recorder, self._database, band_ids, {})
            try:
                for band_id in band_ids:
                    number = ids.partition_of(band_id)
                    # A batch reaches the bands after the symbol, so they need a moment more.
                    if band_id in in_step:
                        self._await(band_ids[0], band_id, _LOOKS)
                    stop.pauses[number] = leases.take(number, Pause)
                    if band_id in in_step:
                        self._await(band_ids[0], band_id, looks=1)
                stop.drain()
                yield stop
            except Unavailable:
                if not stop.has_changed_sql:
                    with suppress(Unavailable):
                        self._go_on(stop)
                raise
            self._go_on(stop)

    def _go_on(self, stop: Stopped) -> None:
        with self._database.read() as tx:
            copies = store.copies(tx)
        for pause in reversed(stop.pauses.values()):  # the symbol's own last, as its ticks lead
            pause.end(copies)

    def _await(self, symbol_id: int, band_id: int, looks: int) -> None:
        own, band = (self._index[ids.partition_of(each)] for each in (symbol_id, band_id))
        wanted = pauses.read_quote(own, symbol_id)
        for look in range(looks):
            time.sleep(_PAUSE_SEC if look else 0)
            found = pauses.read_quote(band, band_id)
            if found[:3] == wanted[:3] and self._is_lasting(
                band_id, wanted.ticks - found.ticks, found.clock
            ):
                return
        raise Refused(band, Refusal.BUSY)

    def _is_lasting(self, band_id: int, lead: int, clock: int) -> bool:
        """A band lacks some ticks for good if their sender gave up halfway. Otherwise they are on
        their way, and end at this very instant and price."""
        seen_lead, seen_at = self._offsets.setdefault(band_id, (lead, clock))
        if seen_lead != lead:
            self._offsets[band_id] = lead, clock
        return lead == 0 or (seen_lead == lead and seen_at < clock)
