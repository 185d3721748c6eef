"""Reads many ticks into a batch. A tick that is not valid spoils no other."""

from collections.abc import Iterable
from operator import length_hint

from tocsin.errors import Invalid
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.ticks import read_columns


def read_ticks(items: Iterable[object], arrived_at: int) -> tuple[TickBatch, dict[int, Invalid]]:
    """The valid ticks, and what `read_tick` raises for each of the others, by its index.

    Each item is read before the next is asked for, so a generator may reuse one dict.
    """
    columns, errors = read_columns(items, arrived_at, length_hint(items))
    return TickBatch(*columns), errors
