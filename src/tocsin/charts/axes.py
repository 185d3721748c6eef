"""Round prices and times for a chart's axes, and their labels."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import count
from math import ceil, floor

from tocsin.times import DAY, HOUR, LATEST, MINUTE, SECOND, from_datetime, to_datetime

_LONGEST_LABEL = 20
_MONTH = 30 * DAY
_TIME_STEPS = (
    *(n * SECOND for n in (1, 2, 5, 10, 15, 30)),
    *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 4, 7, 14)),
    *(n * _MONTH for n in (1, 2, 3, 6)),
    *(n * 12 * _MONTH for n in (1, 2, 5, 10, 20, 50, 100, 500, 5000)),
)


def price_ticks(low: float, high: float, most: int = 6) -> list[tuple[float, str]]:
    """Even steps of 1, 2 or 5, from at or under `low` to at or over `high`."""
    bottom, top = Decimal(repr(low)), Decimal(repr(high))
    if bottom == top:
        room = abs(top) / 100 or Decimal(1)
        bottom, top = bottom - room, top + room
    steps = (
        Decimal(digit).scaleb(exponent)
        for exponent in count((top - bottom).adjusted() - 1)
        for digit in (1, 2, 5)
    )
    step = next(s for s in steps if ceil(top / s) - floor(bottom / s) <= most)
    ticks = [n * step for n in range(floor(bottom / step), ceil(top / step) + 1)]
    return [(float(tick), _spelled(tick)) for tick in ticks]


def price_label(price: float) -> str:
    return _spelled(Decimal(repr(price)).normalize())


def _spelled(number: Decimal) -> str:
    in_full = f"{number:,f}"
    if len(in_full) <= _LONGEST_LABEL:
        return in_full
    return f"{number.normalize():e}" if number else "0"


def time_ticks(start: int, end: int, zone: tzinfo, most: int) -> list[tuple[int, str]]:
    """Round times on the zone's clocks and calendar."""
    step = next(step for step in _TIME_STEPS if (end - start) / step < most)
    ticks = {}
    for wall in _round_times(_local(start, zone), step):
        moment = from_datetime(wall)
        # A time that the clocks skip would land on another's label.
        if _local(moment, zone).hour != wall.hour and step < DAY:
            continue
        if moment > end:
            break
        if moment >= start:
            ticks[moment] = _tick_label(wall, step)
    return list(ticks.items())


def _round_times(first: datetime, step: int) -> Iterator[datetime]:
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if step >= _MONTH:
        months = step // _MONTH
        since = (first.year * 12 + first.month - 1) // months * months
        for month in range(max(since, 12), 10_000 * 12, months):
            yield midnight.replace(year=month // 12, month=month % 12 + 1, day=1)
        return
    stride = timedelta(microseconds=step)
    if step >= 7 * DAY:
        midnight -= timedelta(days=first.weekday())
    with suppress(OverflowError):  # the calendar ends
        for n in count((first - midnight) // stride):
            yield midnight + n * stride


def _tick_label(wall: datetime, step: int) -> str:
    if step >= _MONTH:
        return str(wall.year) if wall.month == 1 else f"{wall:%b}"
    if step >= DAY or (wall.hour, wall.minute, wall.second) == (0, 0, 0):
        return f"{wall.day} {wall:%b}"
    return f"{wall:%H:%M}" if step >= MINUTE else f"{wall:%H:%M:%S}"


def time_label(moment: int, zone: tzinfo) -> str:
    return f"{_date(moment, zone)}, {_local(moment, zone):%H:%M}"


def period_label(start: int, end: int, zone: tzinfo) -> str:
    """What the ticks leave out: the dates, and the zone."""
    first, last = _date(start, zone), _date(end, zone)
    return f"{first if first == last else f'{first} to {last}'} · {zone}"


def _date(moment: int, zone: tzinfo) -> str:
    wall = _local(moment, zone)
    return f"{wall.day} {wall:%b %Y}"


def _local(moment: int, zone: tzinfo) -> datetime:
    return to_datetime(min(moment, LATEST - DAY)).astimezone(zone)
