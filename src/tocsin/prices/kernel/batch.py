"""Many ticks as columns, in the order they came."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, compress, groupby
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tocsin.prices.kernel.names import Names, as_text
from tocsin.prices.kernel.ticks import Tick
from tocsin.prices.rules.symbol import AssetType

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

T = TypeVar("T")


def starts_of(counts: Ints) -> Ints:
    """Where each piece begins, if pieces of these lengths are laid end to end."""
    starts: Ints = counts.cumsum() - counts
    return starts


@dataclass(frozen=True)
class TickBatch:
    """Ticks in runs. A run is consecutive ticks of one symbol, and a symbol may have many runs."""

    # For each run.
    symbols: Sequence[str]
    counts: Ints
    # For each tick.
    price: Floats
    time: Ints
    seq: Ints
    # For each run, or empty if no run has one.
    currencies: Sequence[str | None] = ()
    asset_types: Sequence[AssetType | None] = ()

    def __len__(self) -> int:
        return len(self.price)

    @classmethod
    def of(cls, ticks: Sequence[Tick]) -> Self:
        runs = [
            (*labels, len(list(run)))
            for labels, run in groupby((t.symbol, t.currency, t.asset_type) for t in ticks)
        ]
        return cls(
            symbols=[run[0] for run in runs],
            counts=np.array([run[3] for run in runs], np.int64),
            price=np.array([tick.price for tick in ticks], np.float64),
            time=np.array([tick.time for tick in ticks], np.int64),
            seq=np.array([tick.seq for tick in ticks], np.int64),
            currencies=_if_any([run[1] for run in runs]),
            asset_types=_if_any([run[2] for run in runs]),
        )

    def rows_of(self, is_wanted: Callable[[str], bool]) -> Mask:
        runs = np.fromiter(map(is_wanted, self.symbols), np.bool_, len(self.symbols))
        return runs.repeat(self.counts)

    def of_symbols(self, is_wanted: Callable[[str], bool]) -> "TickBatch":
        return self.where(self.rows_of(is_wanted))

    def where(self, rows: Mask) -> "TickBatch":
        if rows.all():
            return self
        counts = np.add.reduceat(rows, starts_of(self.counts), dtype=np.int64)
        runs = counts > 0
        return TickBatch(
            list(compress(self.symbols, runs)),
            counts[runs],
            self.price[rows],
            self.time[rows],
            self.seq[rows],
            list(compress(self.currencies, runs)),
            list(compress(self.asset_types, runs)),
        )

    @staticmethod
    def join(batches: Sequence["TickBatch"]) -> "TickBatch":
        if len(batches) == 1:
            return batches[0]
        return TickBatch(
            symbols=Names(
                "\n".join(as_text(batch.symbols) for batch in batches if len(batch)),
                sum(len(batch.symbols) for batch in batches),
            ),
            counts=np.concatenate([batch.counts for batch in batches]),
            price=np.concatenate([batch.price for batch in batches]),
            time=np.concatenate([batch.time for batch in batches]),
            seq=np.concatenate([batch.seq for batch in batches]),
            currencies=_joined_labels(batches, [batch.currencies for batch in batches]),
            asset_types=_joined_labels(batches, [batch.asset_types for batch in batches]),
        )


def _if_any(labels: list[T]) -> Sequence[T]:
    return labels if any(labels) else ()


def _joined_labels(
    batches: Sequence[TickBatch], labels: list[Sequence[T | None]]
) -> Sequence[T | None]:
    if not any(labels):
        return ()
    filled = (own or [None] * len(b.symbols) for b, own in zip(batches, labels, strict=True))
    return list(chain.from_iterable(filled))


def firsts_of(values: Ints, gap: int = 0) -> Ints:
    """Where each group of the sorted `values` begins. A step of over `gap` starts a new group."""
    is_first = np.empty(len(values), np.bool_)
    is_first[:1] = True
    np.greater(values[1:] - values[:-1], gap, out=is_first[1:])
    return is_first.nonzero()[0]
