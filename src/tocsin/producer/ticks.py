"""The producer of ticks."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Unpack

import numpy as np

from tocsin import times
from tocsin.errors import Invalid, Misconfigured
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.batch import Mask, TickBatch
from tocsin.prices.kernel.tick_buffer import MOST_AHEAD, TickBuffer, TickTable
from tocsin.prices.kernel.ticks import Tick, read_tick
from tocsin.prices.kernel.verdicts import Verdict
from tocsin.producer import grouping
from tocsin.producer.base import BufferedProducer
from tocsin.producer.column_ticks import Fields, read_columns
from tocsin.producer.lines import Packer
from tocsin.producer.merging import Merger
from tocsin.producer.outlets import PayloadKind, Token
from tocsin.settings import DEFAULT_PARTITIONS

# A partition has one frame in flight, so a frame's size bounds the rate of the busiest symbol.
_TICKS = PayloadKind(
    "ticks",
    frames.CONTENT_TYPE,
    most_per_request=10_000,
    most_per_record=50_000,
    most_buffered=200_000,
)
_PACKER = Packer(grouping.joined, grouping.cut, frames.encode)


class Producer(BufferedProducer[TickBatch]):
    """Sends ticks to a Kinesis stream or a running Tocsin, each symbol's in order.

    `to` is `kinesis://STREAM`, a stream's ARN, or the service's address, which needs a `token` or
    a function that gives one. `partitions` is the service's `TOCSIN_PARTITIONS`. With `feeds` of 2
    or more, send it the ticks of that many redundant feeds: a tick that one of them lost is
    waited for, up to `gap_sec`. It may be used from many threads. Close it, or use `with`.
    """

    def __init__(
        self,
        to: str,
        *,
        token: Token | None = None,
        partitions: int = DEFAULT_PARTITIONS,
        feeds: int = 1,
        gap_sec: float = 0.25,
        linger_sec: float = 0.1,
        timeout_sec: float = 60,
    ) -> None:
        if feeds < 1:
            raise Misconfigured("bad_setting", "It must be 1 or more.", "feeds")
        self._merger: Merger | None = None
        self._gap = round(gap_sec * times.SECOND)
        self._buffer = TickBuffer()  # ticks gather here, until they are about to be sent
        self._lock = threading.Lock()  # for the buffer, the merger and the counts
        self._blocked_callers = 0  # who wait for room in the buffer
        self._freed_at = 0  # when one of them last got it
        super().__init__(to, _TICKS, _PACKER, token, partitions, linger_sec, timeout_sec)
        if feeds > 1:
            self._merger = Merger(feeds, self._outcomes)

    def send(self, ticks: Mapping[str, object] | Iterable[Mapping[str, object]]) -> None:
        """Takes a tick or many, with the fields of their JSON form, and sends them soon.

        One that isn't valid is counted in `counts`, and spoils no other. This waits while the
        buffer is full. If it raises `TocsinError`, it has not taken the tick that it had got to.
        """
        many = [ticks] if type(ticks) is dict or isinstance(ticks, Mapping) else ticks
        if self._merger is None:
            self._buffer.read_live(many, self._lock, self._ask_for_room, self._outcomes)
            return
        for fields in many:
            try:
                self._add(read_tick(fields, times.now()))
            except Invalid as error:
                with self._lock:
                    self._outcomes[error.code] += 1

    def send_columns(
        self, table: object = None, /, *, utc: bool = False, **columns: Unpack[Fields]
    ) -> None:
        """Takes a tick for each row of some columns, and sends them soon.

        `table` is a pandas DataFrame, an Arrow table or record batch, a structured array or a
        mapping, whose columns are named as a tick's fields. Keywords add columns or replace them,
        and one value stands for all rows: `send_columns(bars, symbol="SPY", price=bars.close)`.
        A null is a field left out. Times with no zone are refused, unless `utc` is true.

        A row that isn't valid is counted in `counts`, and spoils no other. This waits while the
        buffer is full, and then takes every row. If it raises `TocsinError`, it has taken none.
        """
        rows, refusals = read_columns(table, columns, utc, times.now())
        self._make_room()
        if refused := refusals.counts():
            rows = _some(rows, refusals.of_row == 0)
            with self._lock:
                self._outcomes.update(refused)
        self._take(rows)

    def _take(self, rows: TickTable) -> None:
        is_future = rows.time > times.now() + MOST_AHEAD
        if future := int(np.count_nonzero(is_future)):
            rows = _some(rows, ~is_future)
            with self._lock:
                self._outcomes[Verdict.FUTURE_TIME.reason] += future
        # A bufferful at a time, so that no symbol gets far ahead of the others.
        for start in range(0, len(rows.price), self._capacity):
            if start:
                self._queue_gathered()
            self._extend(_some(rows, slice(start, start + self._capacity)))

    def _extend(self, rows: TickTable) -> None:
        now = times.now()
        with self._lock:
            if self._merger is None:
                self._buffer.extend(rows)
                return
            for symbol, label, *numbers in zip(*(c.tolist() for c in rows[2:]), strict=True):
                tick = Tick(rows.symbols[symbol], *numbers, *rows.labels[label])
                self._enqueue(self._merger.add(tick, now))

    def _add(self, tick: Tick) -> None:
        self._make_room()
        now = times.now()
        with self._lock:
            if tick.time > now + MOST_AHEAD:  # or the merger would drop those that follow it
                self._outcomes[Verdict.FUTURE_TIME.reason] += 1
            else:
                self._enqueue(self._merger.add(tick, now) if self._merger else [tick])

    def _release(self, *, everything: bool) -> None:
        if self._merger is not None:
            with self._lock:
                before = times.LATEST if everything else times.now() - self._gap
                # A caller who was kept waiting may have the tick that fills a gap.
                if everything or (not self._blocked_callers and self._freed_at <= before):
                    self._enqueue(self._merger.overdue(before))

    @contextmanager
    def _waiting_for_room(self) -> Iterator[None]:
        with self._lock:
            self._blocked_callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._blocked_callers -= 1
                self._freed_at = times.now()

    def _enqueue(self, ticks: Iterable[Tick]) -> None:
        for tick in ticks:
            self._buffer.add(tick)

    def _queue_gathered(self) -> None:
        with self._lock:
            if len(self._buffer):
                # In this order, a Ctrl-C in between can repeat some ticks, and can't lose any.
                for number, batch in grouping.by_partition(self._buffer, self._queues.partitions):
                    self._queues.add(number, batch)
                self._buffer.clear()

    def _unsent(self) -> int:
        with self._lock:
            return self._queues.unsent + len(self._buffer)

    def _ask_for_room(self) -> None:
        self._make_room()
        with self._lock:
            if not (self._has_failed or self._closed.is_set()):
                self._buffer.allow(self._capacity - self._queues.unsent - len(self._buffer))

    def _on_stop(self) -> None:
        with self._lock:
            self._buffer.allow(0)


def _some(table: TickTable, rows: slice | Mask) -> TickTable:
    symbols, labels, symbol, label, price, time, seq = table
    return TickTable(symbols, labels, symbol[rows], label[rows], price[rows], time[rows], seq[rows])


def send_read(producer: Producer, tick: Tick) -> None:
    """`Producer.send` for a tick that has been read already. It is not public."""
    producer._add(tick)


def send_batch(producer: Producer, batch: TickBatch) -> None:
    """The same for many. It waits for room before each request's worth."""
    table = grouping.table_of(batch)
    for start in range(0, len(batch), _TICKS.most_per_request):
        producer._make_room()
        producer._take(_some(table, slice(start, start + _TICKS.most_per_request)))
