"""The seeded market's ticks as a feed has them: in order of time, with the symbols mixed."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.prices.kernel import frames
from tocsin.prices.kernel.batch import Floats, Ints, TickBatch


class Feed(NamedTuple):
    """Columns, named as a tick's fields are."""

    symbol: NDArray[np.object_]
    price: Floats
    ts: Ints
    seq: Ints

    @classmethod
    def of(cls, packed: Iterable[bytes]) -> "Feed":
        """Ticks of one time are put in order of symbol. Each symbol's otherwise keep theirs."""
        ticks = TickBatch.join([frames.decode(frame) for frame in packed])
        names, runs = np.unique(list(ticks.symbols), return_inverse=True)
        numbers = runs.repeat(ticks.counts)
        order = np.lexsort((numbers, ticks.time))
        symbols = names.astype(object)[numbers[order]]
        return cls(symbols, ticks.price[order], ticks.time[order], ticks.seq[order])

    def pieces(self, size: int) -> Iterator["Feed"]:
        for start in range(0, len(self.price), size):
            rows = slice(start, start + size)
            yield Feed(self.symbol[rows], self.price[rows], self.ts[rows], self.seq[rows])

    def as_columns(self) -> dict[str, Any]:
        return self._asdict()

    def as_json(self) -> bytes:
        times = np.datetime_as_string(self.ts.view("datetime64[us]"), timezone="UTC")
        columns = (column.tolist() for column in (self.symbol, self.price, times, self.seq))
        return msgspec.json.encode(
            [
                {"symbol": symbol, "price": f"{price:.2f}", "ts": ts, "seq": seq}
                for symbol, price, ts, seq in zip(*columns, strict=True)
            ]
        )

    def is_in(self, packed: list[bytes]) -> bool:
        """Whether the frames hold just these ticks."""
        return bool(packed) and all(map(np.array_equal, self, Feed.of(packed)))
