"""Stands in for Kinesis and Lambda: processes that call the real handler as frames come due.

The stream has the 32 shards of the largest size in `terraform/sizes`, and so two partitions to a
shard, as the producer would place them. Lambda would run an instance for each shard. On two cores
that would only add switching, so two processes each serve sixteen shards in turn.

Frames come due by the clock, whether or not the handler has kept up. An event holds all of one
shard's records that are due, up to Lambda's limit, and is parsed from JSON as the runtime would.
"""

import json
import multiprocessing
import os
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from benchmarks.pipeline.market import WARM_UP_BATCHES, Market
from benchmarks.ticks.workload import BATCH_TIME, PARTITIONS
from functions import kinesis
from tocsin import times
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.batch import TickBatch
from tocsin.times import SECOND

SHARDS, PROCESSES = 32, 2

_PARTITIONS_PER_SHARD = PARTITIONS // SHARDS
_EVENT_BYTES = 6_000_000
_CONTEXT = SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000)
_RECORD = (
    b'{"kinesis": {"kinesisSchemaVersion": "1.0", "partitionKey": "0", "sequenceNumber": "%d",'
    b' "data": "%s", "approximateArrivalTimestamp": %.3f}, "eventSource": "aws:kinesis",'
    b' "eventID": "shardId-%012d:%d", "eventName": "aws:kinesis:record",'
    b' "eventSourceARN": "arn:aws:kinesis:us-east-1:000000000000:stream/ticks"}'
)
_FIRST_SEQUENCE = 10**55  # as long as Kinesis's


class Schedule(NamedTuple):
    """A batch's frames are due when its 100 ms are over, as a producer that lingers sends them."""

    start: int  # when the first batch after the warm-up is due

    def due(self, batch: int) -> int:
        return self.start + (batch - WARM_UP_BATCHES) * BATCH_TIME

    def batches_due(self, now: int) -> int:
        return WARM_UP_BATCHES + (now - self.start) // BATCH_TIME + 1


class _Shard:
    def __init__(self, market: Market, number: int) -> None:
        own = range(number * _PARTITIONS_PER_SHARD, (number + 1) * _PARTITIONS_PER_SHARD)
        self._number, self._sequence = number, _FIRST_SEQUENCE
        self._opening = _packed([market.opening_ticks(partition) for partition in own])
        self._batches = [_packed(each) for each in zip(*map(market.ticks, own), strict=True)]
        self.taken_at: list[int] = []  # for each batch so far

    def warm_up(self) -> None:
        """An instance that has been running knows its symbols."""
        self._invoke([(data, times.now()) for data in self._opening])
        while len(self.taken_at) < WARM_UP_BATCHES:
            self.take(Schedule(times.now()), len(self.taken_at) + 1)

    def take(self, schedule: Schedule, end: int) -> None:
        """One event, with the batches before `end` that it has yet to take."""
        records, size, batch = list[tuple[bytes, int]](), 0, len(self.taken_at)
        while batch < end and size + sum(map(len, self._batches[batch])) <= _EVENT_BYTES:
            records += [(data, schedule.due(batch)) for data in self._batches[batch]]
            size, batch = size + sum(map(len, self._batches[batch])), batch + 1
        self._invoke(records)
        self.taken_at += [times.now()] * (batch - len(self.taken_at))

    def _invoke(self, records: Sequence[tuple[bytes, int]]) -> None:
        """Records that the handler hands back are delivered again, as by Lambda."""
        texts = [
            _RECORD % (sequence, data, arrived_at / SECOND, self._number, sequence)
            for sequence, (data, arrived_at) in enumerate(records, self._sequence)
        ]
        end = self._sequence + len(texts)
        while self._sequence < end:
            event = json.loads(b'{"Records": [%s]}' % b", ".join(texts[self._sequence - end :]))
            left = kinesis.ticks(event, _CONTEXT)["batchItemFailures"]
            reached = int(left[0]["itemIdentifier"]) if left else end
            if reached == self._sequence:
                raise AssertionError(f"The handler took nothing of shard {self._number}")
            self._sequence = reached


def _packed(parts: Sequence[TickBatch]) -> list[bytes]:
    return [b64encode(frames.encode(ticks)) for ticks in parts if len(ticks)]


def _serve(market: Market, numbers: range, pipe: Connection) -> None:
    """Each message from `Handlers` starts the next stage, and each reply ends it."""
    shards = [_Shard(market, number) for number in numbers]
    settings = pipe.recv()
    for name in [name for name in os.environ if name.startswith("TOCSIN_")]:
        del os.environ[name]
    os.environ.update(settings)
    with Path(os.devnull).open("w") as log, redirect_stderr(log):  # it has a line for each event
        for shard in shards:
            shard.warm_up()
        pipe.send(None)
        schedule, end = pipe.recv(), market.size.batches
        while len((shard := min(shards, key=lambda each: len(each.taken_at))).taken_at) < end:
            time.sleep(max(schedule.due(len(shard.taken_at)) - times.now(), 0) / SECOND)
            shard.take(schedule, min(schedule.batches_due(times.now()), end))
    pipe.send([shard.taken_at for shard in shards])
    pipe.recv()  # it stays until it is killed, so that its CPU time can be read


class Handlers:
    """They start by packing their shards' frames, while the caller fills the stores."""

    def __init__(self, market: Market) -> None:
        forking = multiprocessing.get_context("fork")
        self.processes, self._pipes = [], []
        for first in range(PROCESSES):
            own, theirs = forking.Pipe()
            args = (market, range(first, SHARDS, PROCESSES), theirs)
            self.processes.append(forking.Process(target=_serve, args=args, daemon=True))
            self.processes[-1].start()
            theirs.close()
            self._pipes.append(own)

    def warm_up(self, settings: Mapping[str, str]) -> None:
        self._ask(settings)

    def run(self, schedule: Schedule) -> list[int]:
        """Returns, for each batch, when the last of its frames had been taken."""
        by_shard = [taken_at for reply in self._ask(schedule) for taken_at in reply]
        return list(map(max, *by_shard))

    def _ask(self, message: object) -> list[Any]:
        try:
            for pipe in self._pipes:
                pipe.send(message)
            return [pipe.recv() for pipe in self._pipes]
        except (EOFError, ConnectionError):
            raise AssertionError("A handler's process failed. Its own message is above.") from None


@contextmanager
def handling(market: Market) -> Iterator[Handlers]:
    """Enter it before opening any connection, since it forks."""
    handlers = Handlers(market)
    try:
        yield handlers
    finally:
        for process in handlers.processes:
            process.kill()
            process.join()
