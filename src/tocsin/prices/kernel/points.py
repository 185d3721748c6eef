"""Sums up many symbols' prices by the minute, the hour or the day. Its arrays are of POINTs.

A price that only repeats its symbol's last adds no point, as most of a catalogue's do. Within one
batch of samples that is easy to see. But whether a batch's *first* sample repeats depends on the
history, which would cost a lookup for each symbol. So that sample stays a point of its own, marked
`may_repeat`, until `without_repeats` is given many batches and the last prices before them.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tocsin.charts.records import Point
from tocsin.prices.kernel.packed import Packed
from tocsin.times import MINUTE

_PRICES = [("time", "<i8"), ("low", "<f8"), ("high", "<f8"), ("close", "<f8")]
BARE_POINT = np.dtype(_PRICES)  # where the symbol is known
POINT = np.dtype([("symbol_id", "<i8"), *_PRICES, ("may_repeat", "?")])

Mask = NDArray[np.bool_]


def of_symbol(symbol_id: int, bare: Packed) -> Packed:
    points = np.zeros(len(bare), POINT)
    points["symbol_id"] = symbol_id
    points[list(Point._fields)] = bare
    return points


def packed(symbol_id: int, points: Iterable[Iterable[float]]) -> Packed:
    """From `Point`s, or rows with their fields."""
    return of_symbol(symbol_id, np.array([tuple(point) for point in points], BARE_POINT))


def bare(points: Packed) -> Packed:
    return points[list(Point._fields)].astype(BARE_POINT)


def unpacked(points: Packed) -> list[Point]:
    return list(map(Point._make, bare(points).tolist()))


def from_samples(samples: Packed) -> Packed:
    """Joins each symbol's samples of a minute, but its first. The result is in order of symbol."""
    samples = samples.take(np.argsort(samples["symbol_id"], kind="stable"))
    is_first = starts_run(samples["symbol_id"])
    is_kept = is_first | starts_run(samples["price"])
    samples, is_first = samples.compress(is_kept), is_first[is_kept]

    points = np.empty(len(samples), POINT)
    points["symbol_id"], points["may_repeat"] = samples["symbol_id"], is_first
    points["time"] = time = samples["time"]
    points["low"] = points["high"] = points["close"] = samples["price"]
    opens = is_first | starts_run(time // MINUTE)
    opens[1:] |= is_first[:-1] | (time[1:] < time[:-1])
    return _joined(points, opens)


def without_repeats(points: Packed, last_closes: NDArray[np.float64]) -> Packed:
    """`last_closes` has each symbol's price before these, or NaN, in order of symbol id."""
    points = points.take(np.argsort(points["symbol_id"], kind="stable"))
    before = np.roll(points["close"], 1)
    before[starts_run(points["symbol_id"])] = last_closes
    return points.compress(~points["may_repeat"] | (points["close"] != before))


def bucketed(points: Packed, width: int) -> Packed:
    """One point for each symbol and bucket, in order. Of two with one time, the second is later."""
    points = points.take(np.lexsort((points["time"], points["symbol_id"])))
    return _joined(points, starts_run(points["symbol_id"]) | starts_run(points["time"] // width))


def starts_run(values: NDArray[np.generic]) -> Mask:
    """Whether each value differs from the one before it."""
    differs = np.ones(len(values), np.bool_)
    differs[1:] = values[1:] != values[:-1]
    return differs


def _joined(points: Packed, opens: Mask) -> Packed:
    """Joins each run of points into one. `opens` marks the first of each."""
    joined, firsts = points.compress(np.roll(opens, -1)), np.flatnonzero(opens)
    joined["low"] = np.minimum.reduceat(points["low"], firsts)
    joined["high"] = np.maximum.reduceat(points["high"], firsts)
    return joined
