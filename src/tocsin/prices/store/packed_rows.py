"""Rows that each hold an array of records, in the columns `format` and `records`.

The format is the version of the records' layout. A release that changes a layout gives it the next
number, and goes on reading the old one, so that no migration has to rewrite the rows.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from tocsin.errors import Unavailable
from tocsin.prices.kernel.packed import Packed

FORMAT = 1


def cells(records: Packed) -> dict[str, object]:
    return {"format": FORMAT, "records": records.tobytes()}


def joined(rows: Iterable[tuple[int, bytes]], layout: np.dtype[np.void]) -> Packed:
    """The records of these pairs of `format` and `records`, as one read-only array."""
    parts = []
    for number, records in rows:
        if number != FORMAT:
            raise Unavailable("store_unavailable", "The database holds prices from a newer Tocsin.")
        parts.append(records)
    return np.frombuffer(b"".join(parts), layout)


def runs(records: Packed, opens: NDArray[np.bool_]) -> Iterator[tuple[int, Packed]]:
    """Cuts the records before each place that `opens` marks. Yields each run with its place."""
    firsts = np.flatnonzero(opens).tolist()
    for first, end in zip(firsts, [*firsts[1:], len(records)], strict=False):
        yield first, records[first:end]
