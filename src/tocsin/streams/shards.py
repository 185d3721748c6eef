"""Processes one shard's records in order, and quarantines those that can't be read."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tocsin.errors import TocsinError, Unavailable
from tocsin.storage.redis.meter import Count, Meter
from tocsin.storage.sql.database import Database
from tocsin.streams.records import Quarantined, StreamRecord
from tocsin.streams.store import quarantine
from tocsin.text import printable
from tocsin.times import Clock

log = logging.getLogger(__name__)

T = TypeVar("T")
Faults = Sequence[TocsinError]


class RecordHandler(ABC, Generic[T]):
    """Decodes one kind of record, and processes its contents."""

    # Ticks or events in one step. It bounds the time between two checks of the deadline.
    per_step: int
    counted_as: Count

    @abstractmethod
    def read(self, record: StreamRecord, outcomes: Counter[str]) -> tuple[T, int, Faults]:
        """The record's contents, their number of items, and any reasons to quarantine it."""

    @abstractmethod
    def take(self, source: str, contents: Sequence[T]) -> Counter[str]:
        """Processes the contents, and counts the outcomes. The same records may come again."""


@dataclass
class Progress:
    done: int = 0  # the records from this one on must be delivered again
    outcomes: Counter[str] = field(default_factory=Counter)


class ShardProcessor:
    def __init__(self, database: Database, meter: Meter, clock: Clock) -> None:
        self._meter = meter
        self._database = database
        self._clock = clock

    def take(
        self,
        handler: RecordHandler[T],
        source: str,
        records: Sequence[StreamRecord],
        has_time: Callable[[], bool],
    ) -> Progress:
        """Takes records until they end, time runs out or a store is unavailable.

        It always tries one step, so that a short timeout can't keep a shard from moving.
        """
        if records:
            self._meter.observe_lag(handler.counted_as, self._clock() - records[0].arrived_at)
        progress, end = Progress(), len(records)
        while progress.done < end:
            try:
                self._step(handler, source, records[:end], progress)
            except Unavailable as error:
                # Only a new symbol or a bad record needs SQL. So if SQL is down, halve the step, to
                # get in the ticks before that record.
                if error.code != "store_unavailable" or end - progress.done == 1:
                    log.warning("%s is paused: %s", source, error)
                    break
                end = (progress.done + end + 1) // 2
            if not has_time():
                break
            if progress.done == end:
                end = len(records)
        return progress

    def _step(
        self,
        handler: RecordHandler[T],
        source: str,
        records: Sequence[StreamRecord],
        progress: Progress,
    ) -> None:
        contents, size, outcomes = list[T](), 0, Counter[str]()
        bad: list[Quarantined] = []
        end = progress.done
        while end < len(records) and size < handler.per_step:
            content, count, faults = handler.read(records[end], outcomes)
            if faults:
                bad.append(_quarantined(source, records[end], faults))
            contents.append(content)
            size, end = size + count, end + 1

        if bad:
            self._database.transact(quarantine.add, bad, self._clock())
        outcomes += handler.take(source, contents)
        self._meter.add_outcomes(handler.counted_as, outcomes)
        if bad:
            self._meter.add(Count.QUARANTINED_RECORDS, len(bad))
            outcomes["quarantined_records"] = len(bad)
        progress.done = end
        progress.outcomes.update(outcomes)


def _quarantined(source: str, record: StreamRecord, faults: Faults) -> Quarantined:
    more = f" And {len(faults) - 1:,} more." if len(faults) > 1 else ""
    # It may quote the payload, which may hold what SQL's text can't.
    detail = printable(str(faults[0])[:500]) + more
    return Quarantined(
        source, record.sequence, faults[0].code, detail, record.data, record.arrived_at
    )
