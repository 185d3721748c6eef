"""Reading and committing a partition's quotes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from tocsin.prices.batch import Ints, firsts_of, starts_of
from tocsin.prices.index.layout import QUOTE, ZONE, Packed
from tocsin.prices.index.partition import Index, Partition
from tocsin.storage.cursors import Cursor
from tocsin.storage.redis import Argument

# Copying this many unwanted slots costs about as much as one more range to read and write.
_SPAN_GAP = 48
_SLOTS_PER_RESUME = 250


class Path(NamedTuple):
    slot: int
    steps: bytes
    blocks: bytes


class Position(NamedTuple):
    """A record of a source that numbers its records in rising order, as a Kinesis shard does."""

    source: str
    record: int


@dataclass(frozen=True)
class Snapshot:
    """Some spans of a partition's slots at one moment, laid end to end."""

    generation: int
    token: bytes
    last_record: int | None  # the last one taken from the source that was asked about
    firsts: Ints
    counts: Ints
    quotes: Packed
    zones: Packed

    def locate(self, slots: Ints) -> Ints:
        span = self.firsts.searchsorted(slots, "right") - 1
        return slots + (starts_of(self.counts) - self.firsts)[span]

    def quotes_of(self, slots: Ints) -> Packed:
        return self.quotes.take(self.locate(slots))

    def zones_of(self, slots: Ints) -> Packed:
        return self.zones.take(self.locate(slots))


def read(partition: Partition, slots: Ints, source: str | None, turn: str | None) -> Snapshot:
    """`slots` are sorted. With `turn`, holds off other writers until a commit with that token."""
    breaks = firsts_of(slots, _SPAN_GAP)
    firsts = slots[breaks]
    counts = np.maximum.reduceat(slots, breaks) - firsts + 1
    spans = chain.from_iterable(zip(firsts.tolist(), counts.tolist(), strict=True))
    generation, token, position, quotes, zones = partition.run(
        "read",
        "mark tokens quotes zones unfinished positions turn",
        [source or "", turn or "", partition.limits.turn_ms, *spans],
    )
    return Snapshot(
        int(generation),
        token,
        int(position) if position else None,
        firsts,
        counts,
        np.frombuffer(quotes, QUOTE),
        np.frombuffer(zones, ZONE),
    )


def commit(
    partition: Partition,
    snapshot: Snapshot,
    token: str,
    slots: Ints,
    quotes: Packed,
    paths: Sequence[Path],
    position: Position | None,
) -> bool:
    """Returns whether paths are left for `finish`."""
    args: list[Argument] = [snapshot.generation, snapshot.token, token, partition.limits.budget]
    args += (position.source, str(position.record)) if position else ("", "")
    spans = _spans_with(snapshot, slots, quotes)
    args.append(len(spans))
    for part in (*spans, *paths):
        args += part
    (work_left,) = partition.run(
        "commit",
        "mark tokens quotes zones dirty unfinished positions turn rules stream",
        args,
        slots=[path.slot for path in paths],
    )
    return bool(work_left)


def _spans_with(snapshot: Snapshot, slots: Ints, quotes: Packed) -> list[tuple[int, bytes]]:
    """The snapshot's spans with these quotes in them. The token vouches for the rest."""
    if not len(slots):
        return []
    # numpy copies plain rows of integers much faster than it does records.
    table = snapshot.quotes.view(np.int64).reshape(len(snapshot.quotes), -1).copy()
    table[snapshot.locate(slots)] = quotes.view(np.int64).reshape(len(quotes), -1)
    places = zip(snapshot.firsts.tolist(), starts_of(snapshot.counts), snapshot.counts, strict=True)
    return [(first, table[start : start + count].tobytes()) for first, start, count in places]


def finish(partition: Partition) -> None:
    """Follows unfinished paths to their ends, whoever left them, a bounded script at a time."""
    while waiting := partition.redis.call("HKEYS", partition.key("unfinished")):
        slots = [int(slot) for slot in waiting[:_SLOTS_PER_RESUME]]
        partition.run(
            "resume", "mark zones unfinished rules stream", [partition.limits.budget, *slots], slots
        )


def checkpoint(partition: Partition) -> Cursor:
    """The entry that SQL must have, to have everything that the partition has accepted."""
    generation, entry = partition.run("checkpoint", "mark quotes dirty unfinished positions stream")
    return Cursor(int(generation), int(entry))


def left_unfinished(index: Index) -> list[Partition]:
    return index.having("EXISTS", "unfinished")


def changed_since_checkpoint(index: Index) -> list[Partition]:
    return index.having("EXISTS", "dirty")
