"""Which way a file's rows run, and how to get them oldest first."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tocsin.files.sorting import sorted_on_disk
from tocsin.prices.kernel.ticks import Tick

_STEPS_TO_DIFFER = 5  # fewer, against the run of the file, are just late ticks


class RowOrder:
    """Counts each symbol's steps forwards and backwards in time."""

    def __init__(self) -> None:
        self.latest: dict[object, int] = {}
        self._forwards: Counter[object] = Counter()
        self._backwards: Counter[object] = Counter()

    def add(self, symbols: Iterable[object], times: Iterable[int | None]) -> None:
        latest, forwards, backwards = self.latest, list[object](), list[object]()
        for symbol, time in zip(symbols, times, strict=True):
            if time is not None and time != (before := latest.setdefault(symbol, time)):
                latest[symbol] = time
                (forwards if time > before else backwards).append(symbol)
        self._forwards.update(forwards)
        self._backwards.update(backwards)

    @property
    def ever_goes_back(self) -> bool:
        return bool(self._backwards)

    def newest_first(self) -> set[object]:
        """The symbols whose rows run newest first. One with few rows is taken to run as most do."""
        found, most_do = set(), self._backwards.total() > 2 * self._forwards.total()
        for symbol in self.latest:
            forwards, backwards = self._forwards[symbol], self._backwards[symbol]
            if backwards > 2 * forwards if forwards + backwards >= _STEPS_TO_DIFFER else most_do:
                found.add(symbol)
        return found


def oldest_first(rows: Iterable[list[Tick]], newest_first: set[object]) -> Iterator[list[Tick]]:
    """Rows of one time go by `seq`, and then from the bottom up if their symbol's rows run so."""
    placed = (
        (ticks[0].time, ticks[0].seq, -count if ticks[0].symbol in newest_first else count, ticks)
        for count, ticks in enumerate(rows)
    )
    return (ticks for *_, ticks in sorted_on_disk(placed, key=lambda row: row[:3]))
