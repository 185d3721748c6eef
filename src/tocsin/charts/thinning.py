"""Thins any number of ticks to a series that is small enough to draw."""

from tocsin.charts.records import Point


class Thinner:
    """Keeps at most `most` points, by doubling the time that each covers. No extreme is lost."""

    def __init__(self, most: int = 800) -> None:
        self._most = max(most, 2)  # times on both sides of the epoch never share a point
        self._shift = 0
        self._points: dict[int, Point] = {}

    def add(self, time: int, price: float) -> None:
        """In any order. Of two ticks with one time, the second is the later."""
        self._merge(Point.at(time, price))
        while len(self._points) > self._most:
            finer, self._points = self._points, {}
            self._shift += 1
            for point in finer.values():
                self._merge(point)

    def points(self) -> list[Point]:
        return sorted(self._points.values())

    def _merge(self, new: Point) -> None:
        key = new.time >> self._shift
        old = self._points.get(key)
        self._points[key] = old.joined(new) if old else new
