"""Each symbol's past prices, sampled from its quote whenever that is recorded."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from tocsin.charts.records import Point
from tocsin.errors import Invalid
from tocsin.prices.rules import buckets
from tocsin.prices.rules.symbol import Symbol
from tocsin.prices.store import history as store
from tocsin.prices.store import recent_points, samples
from tocsin.storage.sql.database import Database
from tocsin.storage.sql.paging import Page, PageRequest
from tocsin.text import whole_number
from tocsin.times import DAY, HOUR, LATEST, MINUTE, SECOND, Clock

# A few samples are folded into the history at once. More are left to gather, so that busy
# symbols' points are written about once a minute and not at each checkpoint.
FEW_SAMPLES = 1000
GATHERED_FOR = 55 * SECOND


class Range(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    YEAR = "year"
    ALL = "all"


_LENGTHS_AND_WIDTHS = {
    Range.HOUR: (HOUR, MINUTE),
    Range.DAY: (DAY, MINUTE),
    Range.WEEK: (7 * DAY, HOUR),
    Range.MONTH: (30 * DAY, HOUR),
    Range.YEAR: (365 * DAY, DAY),
    Range.ALL: (buckets.KEPT_FOR[DAY], DAY),
}


class Series(NamedTuple):
    start: int
    end: int
    points: list[Point]  # oldest first. The first may be from before `start`


class History:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._due: list[int] = []

    def series(self, symbol: Symbol, wanted: Range) -> Series:
        """The series ends at the symbol's latest price, so it is empty only if there is none."""
        now, (length, width) = self._clock(), _LENGTHS_AND_WIDTHS[wanted]
        with self._database.read() as tx:
            points = store.since(tx, symbol.symbol_id, width, now - length)
        if symbol.last_price is not None and symbol.last_tick_at is not None:
            _end_with(points, Point.at(symbol.last_tick_at, symbol.last_price), width)
        return Series(now - length, max(now, points[-1].time) if points else now, points)

    def finest_series(self, symbol: Symbol, wanted: Range) -> Series:
        """For a chart. A history that is shorter than the range comes in the finest points kept."""
        series = self.series(symbol, wanted)
        for finer in (Range.MONTH, Range.DAY):
            length, finer_width = _LENGTHS_AND_WIDTHS[finer]
            width = _LENGTHS_AND_WIDTHS[wanted][1]
            if series.points and finer_width < width:
                first = buckets.start_of(series.points[0].time, width)
                if first >= max(series.start, self._clock() - length):
                    series = series._replace(points=self.series(symbol, finer).points)
                    wanted = finer
        return series

    def search(self, symbol: Symbol, wanted: Range, page: PageRequest) -> Page[Point]:
        """A page of `series`, newest first."""
        before = LATEST if page.cursor is None else whole_number(page.cursor, LATEST)
        if before is None:
            raise Invalid("invalid_cursor", "It is not a cursor of this list.", "cursor")
        left = [p for p in reversed(self.series(symbol, wanted).points) if p.time < before]
        items = left[: page.limit]
        return Page(items, str(items[-1].time) if len(left) > len(items) else None)

    def add(self, symbol: Symbol, points: Iterable[Point]) -> None:
        """Adds past prices directly. They fire nothing, and leave the latest price as it is."""
        self._database.transact(store.add, symbol.symbol_id, list(points))

    def step(self) -> bool:
        """Folds one partition's samples, and settles some points whose hour has come."""
        now = self._clock()
        self._due = self._due or self._find_due(now)
        if self._due:
            turn = recent_points.next_turn(self._due[-1], now)
            if not self._database.transact(store.fold, self._due[-1], turn):
                self._due.pop()
        if self._due:
            return True
        with self._database.read() as tx:
            partition = recent_points.first_due(tx, now)
        return partition is not None and self._database.transact(store.settle, partition, now)

    def _find_due(self, now: int) -> list[int]:
        with self._database.read() as tx:
            if older := samples.left_by_older_releases(tx):
                return older
            waiting = samples.waiting(tx)
        if sum(each.size for each in waiting) <= FEW_SAMPLES:
            return [each.partition for each in waiting]
        # The time is kept in SQL, or each further worker would add a round of writes.
        if new := [each.first_batch_id for each in waiting if each.due_at is None]:
            self._database.transact(samples.set_due, new, now + GATHERED_FOR)
        return [each.partition for each in waiting if each.due_at and each.due_at <= now]


def _end_with(points: list[Point], latest: Point, width: int) -> None:
    """Appends the latest price, which may not be in the history yet, or may have aged out."""
    if not points:
        points.append(latest)
    elif latest.time >= points[-1].time and latest.close != points[-1].close:
        if buckets.start_of(latest.time, width) <= points[-1].time:
            latest = points.pop().joined(latest)
        points.append(latest)
