"""Thins any number of ticks to a series that is small enough to draw."""

import numpy as np
from numpy.typing import NDArray

from tocsin.charts.records import Point


class Thinner:
    """Keeps at most `most` points, by doubling the time that each covers. No extreme is lost."""

    def __init__(self, most: int = 800) -> None:
        self._most = max(most, 2)  # times on both sides of the epoch never share a point
        self._shift = 0
        self._points: dict[int, Point] = {}

    def add(self, times: NDArray[np.int64], prices: NDArray[np.float64]) -> None:
        """Takes one or more ticks, in any order. Of two with one time, the second is the later."""
        order = times.argsort(kind="stable")
        times, prices = times[order], prices[order]
        while len(ends := np.flatnonzero(np.diff(times >> self._shift))) >= self._most:
            self._coarsen()
        firsts, lasts = np.append(0, ends + 1), np.append(ends, len(times) - 1)
        lows, highs = np.minimum.reduceat(prices, firsts), np.maximum.reduceat(prices, firsts)
        columns = times[lasts].tolist(), lows.tolist(), highs.tolist(), prices[lasts].tolist()
        for point in map(Point, *columns):
            self._merge(point)
        while len(self._points) > self._most:
            self._coarsen()

    def points(self) -> list[Point]:
        return sorted(self._points.values())

    def _coarsen(self) -> None:
        finer, self._points = self._points, {}
        self._shift += 1
        for point in finer.values():
            self._merge(point)

    def _merge(self, new: Point) -> None:
        key = new.time >> self._shift
        old = self._points.get(key)
        self._points[key] = old.joined(new) if old else new
