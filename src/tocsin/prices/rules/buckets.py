"""How prices are summed up by the minute, the hour and the day."""

from collections.abc import Mapping
from fractions import Fraction

from tocsin.charts.records import Point
from tocsin.prices.rules import numbers
from tocsin.times import DAY, HOUR, MINUTE

# By a bucket's width, finest first. Each outlasts the longest range that is drawn from it by a
# bucket of the next width, so that one of them always has the price at which a range opens.
KEPT_FOR = {MINUTE: DAY + 2 * HOUR, HOUR: 32 * DAY, DAY: 5 * 366 * DAY}

Buckets = dict[tuple[int, int], Point]  # by width and start


def start_of(time: int, width: int) -> int:
    return time - time % width


def divided(buckets: Mapping[tuple[int, int], Point], before: int, ratio: Fraction) -> Buckets:
    """The buckets that a split changes, with their prices from `before` it divided by `ratio`."""
    after = dict(buckets)
    for (width, start), point in sorted(buckets.items()):
        if point.time < before:
            after[width, start] = Point(point.time, *(numbers.divided(p, ratio) for p in point[1:]))
        elif start < before:
            # The split falls inside this bucket. Its low and high may be from either side, so they
            # are taken again from the finer buckets.
            point = Point.at(point.time, point.close)
            for (finer, _), part in after.items():
                if finer < width and start_of(part.time, width) == start:
                    point = part.joined(point)
            after[width, start] = point
    return {key: point for key, point in after.items() if point != buckets[key]}
