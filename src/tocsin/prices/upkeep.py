"""Chores that nobody waits for."""

from contextlib import suppress
from functools import partial

from tocsin.delivery.store import allowances
from tocsin.prices.index import ticks
from tocsin.prices.index.partition import Index, Refused
from tocsin.prices.index.patience import persist_each
from tocsin.storage import idempotency
from tocsin.storage.database import Database
from tocsin.times import SECOND, Clock

CHECKPOINT_EVERY = 5 * SECOND
_ROWS_PER_PURGE = 5000
_PURGES = (idempotency.forget_expired, allowances.forget_expired)


class Upkeep:
    def __init__(self, database: Database, index: Index, clock: Clock) -> None:
        self._database = database
        self._index = index
        self._clock = clock
        self._checkpoint_due = 0

    def step(self) -> bool:
        # A feeder that died in a burst left these, and its partition may get no further tick.
        for partition in ticks.left_unfinished(self._index):
            with suppress(Refused):
                ticks.finish(partition)

        if self._clock() >= self._checkpoint_due:
            self.checkpoint()
            self._checkpoint_due = self._clock() + CHECKPOINT_EVERY

        with self._database.write() as tx:
            forgotten = [forget(tx, self._clock(), _ROWS_PER_PURGE) for forget in _PURGES]
        return _ROWS_PER_PURGE in forgotten

    def checkpoint(self) -> None:
        """Sends the quotes that have changed on their way to SQL."""
        changed = ticks.changed_since_checkpoint(self._index)
        with suppress(Refused):  # what is left stays marked as changed, for the next time
            persist_each(
                partial(ticks.checkpoint, self._index), changed, self._index.limits.patience_sec
            )
