"""Puts a batch's runs in order of partition and slot, without moving any tick."""

from typing import NamedTuple

import cython
import numpy as np

from tocsin.prices.kernel.batch import Ints
from tocsin.prices.rules import ids

if not cython.compiled:
    from tocsin.prices.kernel.c_types import IntView, i64

_SLOT_BITS = cython.declare(i64, ids.LOW_BITS)
_SLOT_MASK = cython.declare(i64, ids.LOW_MASK)


class Grouped(NamedTuple):
    """A batch's symbols by rising id, and each symbol's runs in the order they came."""

    partitions: dict[int, slice]  # where each one's symbols stand, in rising order
    # For each symbol. `first_runs` has one more, so that it says where the last one's runs end.
    slots: Ints
    first_runs: Ints
    # For each run, its rows in the batch.
    starts: Ints
    ends: Ints


def group(run_ids: Ints, counts: Ints) -> Grouped:
    """`run_ids` has the symbol id of each run, and `counts` its number of ticks."""
    symbol_ids: IntView = run_ids.data
    sizes: IntView = counts.data
    run_ends: IntView = counts.cumsum().data
    order: IntView = _stable_order(symbol_ids)
    columns = np.empty((4, len(order) + 1), np.int64)
    slots: IntView = columns[0].data
    first_runs: IntView = columns[1].data
    starts: IntView = columns[2].data
    ends: IntView = columns[3].data

    partitions: dict[int, slice] = {}
    symbols: i64 = 0
    first_of_partition: i64 = 0
    for place in range(len(order)):
        run = order[place]
        symbol_id = symbol_ids[run]
        starts[place], ends[place] = run_ends[run] - sizes[run], run_ends[run]
        if place == 0 or symbol_id != symbol_ids[order[place - 1]]:
            slots[symbols], first_runs[symbols] = symbol_id & _SLOT_MASK, place
            symbols += 1
        partition = symbol_id >> _SLOT_BITS
        if place + 1 == len(order) or partition != symbol_ids[order[place + 1]] >> _SLOT_BITS:
            partitions[partition] = slice(first_of_partition, symbols)
            first_of_partition = symbols
    first_runs[symbols] = len(order)
    return Grouped(partitions, columns[0, :symbols], columns[1], columns[2], columns[3])


@cython.cfunc
def _stable_order(keys: IntView) -> IntView:
    """A radix sort. Ids differ in few of their bytes, so it takes a fifth of numpy's time."""
    order: IntView = np.arange(len(keys), dtype=np.int64).data
    spare: IntView = np.empty(len(keys), np.int64).data
    differing: i64 = 0
    for place in range(len(keys)):
        differing |= keys[place] ^ keys[0]

    for shift in range(0, 64, 8):
        if not differing >> shift & 0xFF:
            continue
        nexts: IntView = np.zeros(257, np.int64).data  # where each value of the byte goes next
        for place in range(len(keys)):
            nexts[(keys[place] >> shift & 0xFF) + 1] += 1
        for value in range(256):
            nexts[value + 1] += nexts[value]
        for place in range(len(keys)):
            byte = keys[order[place]] >> shift & 0xFF
            spare[nexts[byte]] = order[place]
            nexts[byte] += 1
        order, spare = spare, order
    return order
