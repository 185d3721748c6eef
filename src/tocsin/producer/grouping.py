"""Arranges ticks as frames want them: each symbol's together, in the order they came."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from tocsin.prices.kernel.batch import Ints, TickBatch, starts_of
from tocsin.prices.kernel.tick_buffer import (
    NO_LABEL,
    TickBuffer,
    TickTable,
    find_partitions,
    find_prefixes,
    number_objects,
    pick,
    sort_rows,
)

T = TypeVar("T")


def by_name(table: TickTable) -> TickBatch:
    """In the order of the symbols' names."""
    prefixes = np.empty(len(table.symbols), np.int64)
    find_prefixes(table.symbols, prefixes.data)
    order = prefixes.argsort()
    if np.diff(prefixes[order]).all():  # no two names are alike, so none need be compared
        return _grouped(table, order)[0]
    numbers = np.empty_like(order)
    names = number_objects(pick(table.symbols, order.data), numbers.data)
    numbers[order] = numbers.copy()
    table = table._replace(symbols=names, symbol=numbers.take(table.symbol))
    return _grouped(table, np.array(sorted(range(len(names)), key=names.__getitem__)))[0]


def by_partition(buffer: TickBuffer, partitions: int) -> Iterator[tuple[int, TickBatch]]:
    table = buffer.table()
    partition = np.empty(len(table.symbols), np.int64)
    find_partitions("\n".join([*table.symbols, ""]).encode(), partitions, partition.data)
    batch, run_symbols = _grouped(table, partition.astype(np.uint16).argsort(kind="stable"))
    runs_of = np.bincount(partition[run_symbols])
    run_ends, row_ends = runs_of.cumsum().tolist(), [0, *batch.counts.cumsum().tolist()]
    start = 0
    for number in np.flatnonzero(runs_of).tolist():
        end = run_ends[number]
        runs, rows = slice(start, end), slice(row_ends[start], row_ends[end])
        yield number, _part(batch, runs, batch.counts[runs], rows)
        start = end


def joined(batches: Sequence[TickBatch]) -> TickBatch:
    """One batch of several, each of which is grouped."""
    if len(batches) == 1:
        return batches[0]
    return by_name(table_of(TickBatch.join(batches)))


def table_of(batch: TickBatch) -> TickTable:
    runs = np.arange(len(batch.counts)).repeat(batch.counts)
    labels, label = [NO_LABEL], np.zeros_like(runs)
    if batch.currencies or batch.asset_types:
        nones = [None] * len(batch.counts)
        labels += zip(batch.currencies or nones, batch.asset_types or nones, strict=True)
        label = runs + 1
    return TickTable(list(batch.symbols), labels, runs, label, batch.price, batch.time, batch.seq)


def cut(batch: TickBatch, size: int) -> tuple[TickBatch, TickBatch]:
    """The first `size` ticks, and the rest. Neither may be empty."""
    ends = batch.counts.cumsum()
    last, first = int(ends.searchsorted(size)), int(ends.searchsorted(size, "right"))
    head, rest = batch.counts[: last + 1].copy(), batch.counts[first:].copy()
    head[-1] -= ends[last] - size
    rest[0] = ends[first] - size
    return (
        _part(batch, slice(last + 1), head, slice(size)),
        _part(batch, slice(first, None), rest, slice(size, None)),
    )


def _grouped(table: TickTable, order: Ints) -> tuple[TickBatch, Ints]:
    """The ticks with their symbols in this order, and the number of each run's symbol.

    The table must list each symbol once.
    """
    counts = np.bincount(table.symbol, minlength=len(order))[order]
    starts, rows = np.empty_like(counts), np.empty_like(table.symbol)
    starts[order] = starts_of(counts)
    sort_rows(table.symbol.data, starts.data, rows.data)
    run_symbols, counts = order[counts > 0], counts[counts > 0]

    labels = []
    if len(table.labels) > 1:  # a new label starts a new run
        label = table.label.take(rows)
        is_first = np.diff(label, prepend=-1) != 0
        is_first[starts_of(counts)] = True
        firsts = np.flatnonzero(is_first)
        run_symbols, counts = table.symbol[rows[firsts]], np.diff(firsts, append=len(rows))
        labels = pick(table.labels, label[firsts].data)
    batch = TickBatch(
        pick(table.symbols, run_symbols.data),
        counts,
        table.price.take(rows),
        table.time.take(rows),
        table.seq.take(rows),
        _if_any([currency for currency, _ in labels]),
        _if_any([asset_type for _, asset_type in labels]),
    )
    return batch, run_symbols


def _part(batch: TickBatch, runs: slice, counts: Ints, rows: slice) -> TickBatch:
    return TickBatch(
        batch.symbols[runs],
        counts,
        batch.price[rows],
        batch.time[rows],
        batch.seq[rows],
        _if_any(batch.currencies[runs]),
        _if_any(batch.asset_types[runs]),
    )


def _if_any(labels: Sequence[T]) -> Sequence[T]:
    return labels if any(labels) else ()
