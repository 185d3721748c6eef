"""A feeder's copy of some of a partition's quotes and zones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tocsin.prices.batch import Ints, firsts_of, starts_of
from tocsin.prices.index.layout import Packed

# Copying this many unwanted slots costs about as much as one more range to read or write.
_SPAN_GAP = 48


class Position(NamedTuple):
    """A record of a source that numbers its records in rising order, as a Kinesis shard does."""

    source: str
    record: int


class Spans(NamedTuple):
    firsts: Ints
    counts: Ints

    def pairs(self) -> Iterator[tuple[int, int]]:
        return zip(self.firsts.tolist(), self.counts.tolist(), strict=True)


def spans_over(slots: Ints) -> Spans:
    """A few ranges that hold all of the sorted `slots`."""
    breaks = firsts_of(slots, _SPAN_GAP)
    firsts = slots[breaks]
    return Spans(firsts, np.maximum.reduceat(slots, breaks) - firsts + 1)


@dataclass(frozen=True)
class Snapshot:
    """Spans of slots at one moment, laid end to end. It is true for as long as its token is."""

    generation: int
    token: str
    position: Position | None  # how far the source that was asked about has been taken
    spans: Spans
    quotes: Packed
    zones: Packed

    def serves(self, generation: int, slots: Ints, source: str | None) -> bool:
        """Whether it is one span that holds these sorted slots, and knows this source."""
        firsts, counts = self.spans
        holds = len(firsts) == 1 and firsts[0] <= slots[0] and slots[-1] < firsts[0] + counts[0]
        knows = self.position is not None and self.position.source == source
        return bool(holds) and knows and generation == self.generation

    def of(self, slots: Ints) -> tuple[Packed, Packed]:
        """Their quotes and zones."""
        places = self._locate(slots)
        return self.quotes.take(places), self.zones.take(places)

    def set_quotes(self, slots: Ints, quotes: Packed) -> None:
        self.quotes.put(self._locate(slots), quotes)

    def set_zones(self, slots: Ints, zones: Packed) -> None:
        self.zones.put(self._locate(slots), zones)

    def quotes_over(self, slots: Ints) -> list[tuple[int, bytes]]:
        """A first slot and the quotes from there, for a few spans that hold the sorted `slots`."""
        spans = spans_over(slots)
        starts = self._locate(spans.firsts).tolist()
        return [
            (first, self.quotes[start : start + count].tobytes())
            for start, (first, count) in zip(starts, spans.pairs(), strict=True)
        ]

    def _locate(self, slots: Ints) -> Ints:
        firsts, counts = self.spans
        if len(firsts) == 1:
            return slots - int(firsts[0])
        return slots + (starts_of(counts) - firsts)[firsts.searchsorted(slots, "right") - 1]
