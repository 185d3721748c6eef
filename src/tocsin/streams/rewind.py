"""Reads the tick stream again for a rebuild, since Lambda can't be made to go back."""

import heapq
import logging
import time
from collections import Counter
from collections.abc import Iterator

from tocsin.errors import Unavailable
from tocsin.prices.arrival import Record
from tocsin.storage.database import Database
from tocsin.streams.kinesis import Reader, Shard, Stream
from tocsin.streams.records import StreamRecord
from tocsin.streams.store import replay_points
from tocsin.streams.ticks import read_record
from tocsin.times import SECOND, Clock

log = logging.getLogger(__name__)

# Whatever was acknowledged arrived before the replay began. This allows for unequal clocks.
_MARGIN = 5 * SECOND
_PAUSE_SEC = 0.2  # a shard may be read five times a second
_FAILURES_BORNE = 50  # in a row. Giving up throws away the rebuild.


def lost_ticks(stream: Stream, database: Database, clock: Clock) -> Iterator[tuple[str, Record]]:
    """From the replay points to the present, by time of arrival, and parents before children."""
    until = clock() + _MARGIN
    with database.read() as tx:
        points = replay_points.read(tx)
    unread = {shard.source: shard for shard in stream.shards()}
    drained: set[str] = set()
    heads: list[tuple[int, str, StreamRecord, Reader, Iterator[StreamRecord]]] = []

    def start(shard: Shard) -> None:
        reader = Reader(stream, unread.pop(shard.source), points.get(shard.source))
        advance(reader, _records(reader, until))

    def advance(reader: Reader, records: Iterator[StreamRecord]) -> None:
        if (record := next(records, None)) is not None:
            heapq.heappush(heads, (record.arrived_at, reader.shard.source, record, reader, records))
        elif reader.is_drained:
            drained.add(reader.shard.source)

    while True:
        while ready := next((s for s in unread.values() if s.parents <= drained), None):
            start(ready)
        if not heads:
            return
        _, source, record, reader, records = heapq.heappop(heads)
        yield source, read_record(record, Counter())[0]
        advance(reader, records)


def _records(reader: Reader, until: int) -> Iterator[StreamRecord]:
    failures = 0
    # A closed shard is read to its end, since only that says that its children may follow.
    while not reader.is_drained and (reader.is_behind or reader.shard.is_closed):
        try:
            records, failures = reader.read(), 0
        except Unavailable as error:
            records, failures = [], failures + 1
            if failures > _FAILURES_BORNE:
                raise
            log.warning("The replay is waiting: %s", error)
        yield from records
        if records and records[-1].arrived_at > until and not reader.shard.is_closed:
            return
        if not records and reader.is_behind:
            time.sleep(_PAUSE_SEC)
