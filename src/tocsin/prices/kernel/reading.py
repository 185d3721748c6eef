"""Reads many ticks into a batch. A tick that is not valid spoils no other."""

from collections.abc import Iterable
from operator import length_hint

from tocsin.errors import Invalid
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.ticks import TickColumns


class BatchBuilder(TickColumns):
    def batch(self) -> TickBatch:
        """The ticks that were added. Add none afterwards."""
        return TickBatch(*self.fields())


def read_ticks(items: Iterable[object], arrived_at: int) -> tuple[TickBatch, dict[int, Invalid]]:
    """The valid ticks, and what `read_tick` raises for each of the others, by its index.

    Each item is read before the next is asked for, so a generator may reuse one dict.
    """
    builder = BatchBuilder(length_hint(items))
    errors = builder.add_valid(items, arrived_at)
    return builder.batch(), errors
