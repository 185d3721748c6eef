"""Chores that nobody waits for."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from tocsin.prices.index import ticks
from tocsin.prices.index.partition import Index, Refused
from tocsin.prices.index.patience import persist_each
from tocsin.storage.cursors import Cursor
from tocsin.times import SECOND, Clock

CHECKPOINT_EVERY = 5 * SECOND


class Upkeep:
    def __init__(self, index: Index, clock: Clock) -> None:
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
        return False

    def checkpoint(self) -> None:
        """Sends the quotes that have changed on their way to SQL."""
        changed = ticks.changed_since_checkpoint(self._index)
        with suppress(Refused):  # what is left stays marked as changed, for the next time
            self._checkpoint(changed)

    def checkpoint_all(self) -> dict[int, Cursor]:
        """For every partition, the entry that SQL must have to have all that it has accepted."""
        return self._checkpoint(range(len(self._index.partitions)))

    def _checkpoint(self, partitions: Iterable[int]) -> dict[int, Cursor]:
        attempt = partial(ticks.checkpoint, self._index)
        return persist_each(attempt, partitions, self._index.limits.patience_sec)
