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
_MARGIN = SECOND
_PAUSE_SEC = 0.2  # a shard may be read five times a second
_FAILURES_BORNE = 100  # in a row. Giving up throws away the rebuild.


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
    # A closed shard is read to its end, since only that says that its children may follow.
    is_open = not reader.shard.is_closed
    while not reader.is_drained:
        records = _read(reader)
        yield from records
        # Kinesis may round how far behind a page is, so only an empty one shows the tip.
        if is_open and (records[-1].arrived_at > until if records else not reader.is_behind):
            return


def _read(reader: Reader) -> list[StreamRecord]:
    for failures in range(1, _FAILURES_BORNE):
        try:
            return reader.read()
        except Unavailable as error:
            if failures % 10 == 0:
                log.warning("The replay is waiting: %s", error)
            time.sleep(_PAUSE_SEC)
    return reader.read()
