"""Tocsin itself. The alerts go straight into the index, since SQL is not on the path measured."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.ticks.workload import OPENING_TIME, PARTITIONS, Workload
from tocsin import times
from tocsin.prices import frames, ids
from tocsin.prices.arrival import Record
from tocsin.prices.batch import TickBatch
from tocsin.prices.index import stream
from tocsin.prices.index.build import Build
from tocsin.prices.index.partition import Limits
from tocsin.prices.records import Base, Placement, Quote, StoredQuote
from tocsin.prices.rules import AlertType, Condition, Phase, Rule
from tocsin.prices.ticks import Tick, read_tick
from tocsin.settings import Settings
from tocsin.storage import owned
from tocsin.storage.cursors import Cursor
from tocsin.text import parse_json
from tocsin.wiring import Services, open_services

# Ids as long as those of 20M users with 200 alerts each, since their length costs memory.
_FIRST_OWNER, _ALERTS_PER_OWNER = 19_000_000, 200
GENERATION = 0  # that of a new store
BATCHES_PER_CHECKPOINT = 10  # a second of tick time: ten times as often as in service
_PAGE = 1000


class Engine:
    def __init__(self, services: Services, workload: Workload) -> None:
        self.services, self._workload = services, workload
        self._batches, self._numbers = 0, count(1)
        symbols = services.symbols.register(dict.fromkeys(workload.names))
        self.symbol_ids = np.array([symbol.symbol_id for symbol in symbols])
        self._builds = [Build(partition) for partition in services.index.for_a_builder().partitions]

        self._begin()
        empty = self._used_memory()
        one_shots = self._load(AlertType.ONE_SHOT)
        loaded = self._used_memory()
        recurring = self._load(AlertType.RECURRING)
        self.bytes_per_one_shot = (loaded - empty) / one_shots
        self.bytes_per_recurring = (self._used_memory() - loaded) / recurring
        for build in self._builds:
            build.open()

        # A feeder that has been running knows the symbols.
        opening: list[list[Tick]] = [[] for _ in range(PARTITIONS)]
        for name, price in zip(workload.names, workload.opening.tolist(), strict=True):
            opening[ids.partition_for(name, PARTITIONS)].append(Tick(name, price, OPENING_TIME))
        self.take_frames([frames.encode(TickBatch.of(ticks)) for ticks in opening])

    def take_frames(self, batch: Sequence[bytes]) -> None:
        self._take([frames.decode(frame) for frame in batch])

    def take_frames_singly(self, batch: Sequence[bytes]) -> None:
        """As the consumers of as many shards would, each with one partition's frame."""
        self._take([frames.decode(frame) for frame in batch], one_by_one=True)

    def take_json(self, batch: Sequence[bytes]) -> None:
        now = times.now()
        self._take([TickBatch.of([read_tick(t, now) for t in parse_json(body)]) for body in batch])

    def _take(self, parts: Sequence[TickBatch], *, one_by_one: bool = False) -> None:
        records = [Record(ticks, times.now(), next(self._numbers)) for ticks in parts]
        for some in [[record] for record in records] if one_by_one else [records]:
            if self.services.feeder.feed(some, "benchmark").verdicts.any():
                raise AssertionError("The workload has no tick that should be dropped")
        self._batches += 1
        if self._batches % BATCHES_PER_CHECKPOINT == 0:
            self.services.upkeep.checkpoint()

    def fired(self) -> list[int]:
        fired = []
        for number in range(PARTITIONS):
            cursor = Cursor(GENERATION, 0)
            while entries := list(stream.read(self.services.index, {number: cursor})[number]):
                cursor = entries[-1].cursor
                text = "\n".join(section.text for entry in entries for section in entry.sections)
                fires = (change for change in stream.read_changes(text) if change.crossing)
                fired += [_row(alert.alert_id) for change in fires for alert in change.alerts]
        return fired

    def _begin(self) -> None:
        opening = dict(zip(self.symbol_ids.tolist(), self._workload.opening.tolist(), strict=True))
        for number, build in enumerate(self._builds):
            own = (symbol for symbol in opening if ids.partition_of(symbol) == number)
            base = Base(OPENING_TIME, 0, 1)
            build.load_quotes([StoredQuote(s, Quote(opening[s], *base), base) for s in own])
            build.begin(GENERATION, {})

    def _load(self, kind: AlertType) -> int:
        book = self._workload.book
        of_kind = book.is_recurring == (kind == AlertType.RECURRING)
        symbol_ids = self.symbol_ids[book.symbol]
        partitions = symbol_ids >> ids.LOW_BITS

        def load_partition(number: int) -> None:
            rows = np.flatnonzero(of_kind & (partitions == number))
            for page in np.split(rows, range(_PAGE, len(rows), _PAGE)):
                columns = (page, symbol_ids[page], book.is_above[page], book.target[page])
                alerts = zip(*(column.tolist() for column in columns), strict=True)
                self._builds[number].load_alerts([_placement(kind, *alert) for alert in alerts])

        with ThreadPoolExecutor(2) as pool:  # one prepares a page while Redis takes the other's
            list(pool.map(load_partition, range(PARTITIONS)))
        return int(of_kind.sum())

    def _used_memory(self) -> int:
        return int(self.services.redis.call("INFO", "memory")["used_memory"])


def _placement(
    kind: AlertType, row: int, symbol_id: int, is_above: bool, target: float
) -> Placement:
    owner, number = divmod(row, _ALERTS_PER_OWNER)
    rule = Rule(Condition.ABOVE if is_above else Condition.BELOW, target, kind)
    return Placement(owned.id_for(_FIRST_OWNER + owner, number), 1, symbol_id, rule, Phase.READY)


def _row(alert_id: int) -> int:
    return (owned.owner_of(alert_id) - _FIRST_OWNER) * _ALERTS_PER_OWNER + owned.number_of(alert_id)


@contextmanager
def open_engine(redis_url: str, workload: Workload) -> Iterator[Engine]:
    with tempfile.TemporaryDirectory(prefix="tocsin-benchmark-") as folder:
        settings = Settings(Path(folder), redis_url=redis_url, partitions=PARTITIONS)
        with open_services(settings, limits=Limits(lease_ms=3_600_000)) as services:
            yield Engine(services, workload)
