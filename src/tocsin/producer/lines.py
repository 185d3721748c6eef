"""Keeps each partition's items in order on their way out.

`PutRecords` may fail for some records and take later ones. So a partition has one record in
flight, and its next is packed only when that has arrived.
"""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence, Sized
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from tocsin.errors import Unavailable
from tocsin.producer.backoff import backoff
from tocsin.producer.outlets import Outlet

T = TypeVar("T", bound=Sized)

MAX_RECORD_BYTES = 1_000_000


class Packer(NamedTuple, Generic[T]):
    """What can be done with chunks. A chunk is some items of one partition, such as a list."""

    join: Callable[[Sequence[T]], T]
    cut: Callable[[T, int], tuple[T, T]]  # into that many items, and the rest
    pack: Callable[[T], bytes]


class _Record(NamedTuple):
    data: bytes
    items: int


class PartitionQueues(Generic[T]):
    """A queue of chunks for each partition. Any thread may call any method."""

    def __init__(self, outlet: Outlet, packer: Packer[T]) -> None:
        self._outlet = outlet
        self._packer = packer
        self.partitions = outlet.partitions
        self._most_per_record = outlet.most_per_record
        self._waiting = defaultdict[int, deque[T]](deque)
        self._in_flight: dict[int, _Record] = {}
        self._added, self._sent = Counter[int](), Counter[int]()
        self.sent = self.unsent = 0  # over all partitions
        self._state_lock, self._send_lock = threading.Lock(), threading.Lock()

    @property
    def has_a_full_record(self) -> bool:
        with self._state_lock:
            return any(
                unsent >= self._most_per_record for unsent in (self._added - self._sent).values()
            )

    def add(self, partition: int, chunk: T) -> None:
        with self._state_lock:
            self._waiting[partition].append(chunk)
            self._added[partition] += len(chunk)
            self.unsent += len(chunk)

    def flush(self, timeout_sec: float) -> None:
        """Sends what has been added so far. Raises if none of it moves for that long.

        Whatever is raised, nothing is dropped: a later call goes on from here.
        """
        with self._state_lock:
            goal = self._added.copy()
        deadline, pauses = time.monotonic() + timeout_sec, backoff()
        remaining = self._remaining(goal)
        while remaining:
            failure = Unavailable("throttled", "Kinesis takes no more. It may need more shards.")
            try:
                self.send_some()
            except Unavailable as error:
                failure = error
            before, remaining = remaining, self._remaining(goal)
            if remaining < before:
                deadline, pauses = time.monotonic() + timeout_sec, backoff()
            elif time.monotonic() >= deadline:
                raise failure
            else:
                time.sleep(next(pauses))

    def _remaining(self, goal: Counter[int]) -> int:
        with self._state_lock:
            return (goal - self._sent).total()

    def send_some(self) -> bool:
        """Makes one call, and says whether all that were in flight have arrived."""
        with self._send_lock:
            with self._state_lock:
                idle = [
                    p for p, queue in self._waiting.items() if queue and p not in self._in_flight
                ]
            for partition in idle:
                self._pack_next(partition)
            if not self._in_flight:
                return False
            done = self._outlet.put({p: record.data for p, record in self._in_flight.items()})
            arrived = {partition: self._in_flight.pop(partition).items for partition in done}
            with self._state_lock:
                self._sent.update(arrived)
                self.sent += sum(arrived.values())
                self.unsent -= sum(arrived.values())
            return not self._in_flight

    def _pack_next(self, partition: int) -> None:
        queue, chunks, size = self._waiting[partition], list[T](), 0
        with self._state_lock:
            for chunk in queue:
                if size >= self._most_per_record:
                    break
                chunks.append(chunk)
                size += len(chunk)
        head, rest = self._packer.join(chunks), list[T]()
        size = min(size, self._most_per_record)
        while True:
            if size < len(head):
                head, tail = self._packer.cut(head, size)
                rest.append(tail)
            if len(data := self._packer.pack(head)) <= MAX_RECORD_BYTES or size == 1:
                break
            size //= 2
        with self._state_lock:
            # In this order, a Ctrl-C in between can repeat some items, and can't lose any.
            self._in_flight[partition] = _Record(data, size)
            self._waiting[partition] = deque([*reversed(rest), *islice(queue, len(chunks), None)])
