"""Reads ticks from a stream's records, as packed frames or JSON, and hands them to the feeder."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tocsin.errors import Invalid, TooLarge
from tocsin.prices.ingest.pipeline import Feeder
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.ingest_batch import Record
from tocsin.prices.kernel.reading import read_ticks, read_usual_json
from tocsin.prices.kernel.verdicts import Verdict
from tocsin.storage.redis.meter import Count
from tocsin.streams.index import ShardProgress
from tocsin.streams.payloads import items_in
from tocsin.streams.records import StreamRecord
from tocsin.streams.shards import Faults, RecordHandler

MAX_JSON_TICKS = 100_000  # in a record. 1 MiB has room for 42,000 of the shortest.

# A failed crawl is part of a feed's life, and is only counted. These say that a producer is broken.
_MALFORMED = ("invalid_tick", "invalid_symbol")


class TickHandler(RecordHandler[Record]):
    per_step = 300_000
    counted_as = Count.TICKS

    def __init__(self, feeder: Feeder, progress: ShardProgress) -> None:
        self._feeder = feeder
        self._progress = progress

    def read(self, record: StreamRecord, outcomes: Counter[str]) -> tuple[Record, int, Faults]:
        read, faults = read_record(record, outcomes)
        return read, len(read.ticks), faults

    def take(self, source: str, contents: Sequence[Record]) -> Counter[str]:
        verdicts = self._feeder.feed(contents, source).verdicts
        # Nearly always all are accepted, which is far quicker to see than to count.
        counts = np.bincount(verdicts).tolist() if np.count_nonzero(verdicts) else [len(verdicts)]
        self._progress.note(source, contents[-1].number)
        return Counter({Verdict(verdict).reason: count for verdict, count in enumerate(counts)})


def read_record(record: StreamRecord, outcomes: Counter[str]) -> tuple[Record, Faults]:
    batch, faults = _ticks_in(record, outcomes)
    return Record(batch, record.arrived_at, int(record.sequence)), faults


def _ticks_in(record: StreamRecord, outcomes: Counter[str]) -> tuple[TickBatch, Faults]:
    if record.data.startswith(frames.MAGIC):
        try:
            return frames.decode(record.data), ()
        except (Invalid, TooLarge) as error:
            return TickBatch.of([]), [error]
    return read_json(record.data, record.arrived_at, outcomes)


def read_json(data: bytes, arrived_at: int, outcomes: Counter[str]) -> tuple[TickBatch, Faults]:
    """Reads one object, an array or JSON Lines, and counts the ticks that are not valid."""
    faults: list[Invalid] = []
    reading = read_usual_json(data, arrived_at, MAX_JSON_TICKS, may_be_lines=True)
    if reading is None:
        items, faults = items_in(data, MAX_JSON_TICKS)
        reading = read_ticks(items, arrived_at)
    for index, error in reading.errors.items():
        outcomes[error.code] += 1
        if error.code in _MALFORMED:
            faults.append(Invalid(error.code, error.detail, f"ticks[{index}]"))
    return reading.batch, faults
