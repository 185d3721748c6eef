"""Takes ticks to the index: for each partition it reads, screens and commits."""

import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tocsin.prices import ids
from tocsin.prices.admission import admit
from tocsin.prices.batch import Grouped, Ints, TickBatch, firsts_of
from tocsin.prices.directory import Directory
from tocsin.prices.index import ticks as quoted
from tocsin.prices.index.partition import Index, Partition, Refusal, Refused, new_token
from tocsin.prices.index.patience import persist
from tocsin.prices.index.ticks import Position
from tocsin.prices.screen import screen
from tocsin.prices.verdicts import Verdict, Verdicts, all_accepted
from tocsin.times import MINUTE

# After losing this many races for a partition, a feeder takes the turn, and can't lose another.
_RACES = 2


class Record(NamedTuple):
    """Ticks as they were delivered: a request's body, or one record of a stream."""

    ticks: TickBatch
    arrived_at: int  # the source's stamp if it has one, so that redelivery changes no verdict
    number: int = 0  # its sequence number, if it comes from a source


@dataclass
class Receipt:
    verdicts: Verdicts  # for each tick of each record
    generations: dict[int, int] = field(default_factory=dict)  # of the partitions that took part


@dataclass(frozen=True)
class _Delivery:
    records: Sequence[Record]
    source: str | None
    batch: TickBatch

    def judged_by_arrival(self) -> Verdicts:
        verdicts, start = all_accepted(len(self.batch)), 0
        for ticks, arrived_at, _ in self.records:
            too_soon = ticks.time > arrived_at + MINUTE
            verdicts[start : start + len(ticks)][too_soon] = Verdict.FUTURE_TIME
            start += len(ticks)
        return verdicts

    def rows_through(self, number: int) -> int:
        """How many ticks the records up to `number` hold."""
        taken = bisect_right(self.records, number, key=lambda record: record.number)
        return sum(len(record.ticks) for record in self.records[:taken])

    def position_after(self, last_record: int | None) -> Position | None:
        if self.source is None:
            return None
        return Position(self.source, max(self.records[-1].number, last_record or 0))


class Feeder:
    def __init__(self, index: Index, directory: Directory) -> None:
        self._index = index
        self._directory = directory
        # Threads of one process needn't race each other in Redis.
        self._locks = [threading.Lock() for _ in index.partitions]

    def feed(self, records: Sequence[Record], source: str | None = None) -> Receipt:
        """Returns once every fire of these ticks is in a stream.

        Records from a `source` come in rising order of their numbers, and count once however
        often they are delivered. After `Unavailable`, some partitions may have taken their part.
        """
        if not any(len(record.ticks) for record in records):
            return Receipt(all_accepted(0))
        delivery = _Delivery(records, source, TickBatch.join([r.ticks for r in records]))
        receipt = Receipt(all_accepted(len(delivery.batch)))
        attempt = partial(self._feed_the_rest, delivery, receipt)
        persist(attempt, self._index.limits.patience_sec, await_rebuild=True)
        return receipt

    def _feed_the_rest(self, delivery: _Delivery, receipt: Receipt) -> None:
        resolved = self._directory.resolve(delivery.batch)
        rejections = delivery.judged_by_arrival()
        admit(delivery.batch, rejections, resolved, self._directory)

        for number, ticks in _by_partition(delivery.batch, resolved.symbol_ids):
            if number in receipt.generations:
                continue
            receipt.verdicts[ticks.rows] = rejected = rejections.take(ticks.rows)
            admitted = ticks.where(rejected == Verdict.ACCEPTED)
            if not len(admitted):
                continue
            partition, generation = self._index[number], resolved.generations[number]
            with self._locks[number]:
                work_left = self._commit(partition, generation, admitted, delivery, receipt)
            # Noted first: from the commit on, these ticks must not be fed again.
            receipt.generations[number] = generation
            if work_left:
                quoted.finish(partition)

    def _commit(
        self,
        partition: Partition,
        generation: int,
        ticks: Grouped,
        delivery: _Delivery,
        receipt: Receipt,
    ) -> bool:
        races_lost = 0
        while True:
            token = new_token()
            turn = token if races_lost >= _RACES else None
            snapshot = quoted.read(partition, ticks.slots, delivery.source, turn)
            self._directory.check(partition, generation, snapshot.generation)

            fresh = ticks
            if snapshot.last_record is not None:
                is_fresh = ticks.rows >= delivery.rows_through(snapshot.last_record)
                receipt.verdicts[ticks.rows[~is_fresh]] = Verdict.REDELIVERED
                fresh = ticks.where(is_fresh)

            verdicts, slots, quotes, paths = screen(fresh, snapshot)
            receipt.verdicts[fresh.rows] = verdicts
            position = delivery.position_after(snapshot.last_record)
            try:
                return quoted.commit(partition, snapshot, token, slots, quotes, paths, position)
            except Refused as refused:
                if refused.refusal != Refusal.STALE or turn is not None:
                    raise
                races_lost += 1


def _by_partition(batch: TickBatch, symbol_ids: Ints) -> Iterator[tuple[int, Grouped]]:
    runs = symbol_ids.argsort(kind="stable")  # by partition, then slot, then arrival
    in_order = symbol_ids[runs]
    partitions, slots = in_order >> ids.LOW_BITS, in_order & ids.LOW_MASK
    starts = firsts_of(partitions).tolist()
    for start, end in zip(starts, [*starts[1:], len(runs)], strict=True):
        yield int(partitions[start]), Grouped.gather(batch, runs[start:end], slots[start:end])
