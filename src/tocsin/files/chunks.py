"""Some thousands of a table's rows, to be worked on a column at a time.

A column repeats itself: a day of a quarter of a million trades has a few hundred prices. So a chunk
of CSV calls a function once for each distinct value, and not once for each row.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeVar

Row = dict[str, Any]
T = TypeVar("T")


class Chunk(ABC):
    """A row's *place* is its index in the chunk. In a column, an empty cell is None."""

    lines: Sequence[int]  # each row's line number

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def fields(self) -> Collection[str]:
        """The names of the columns that any row may have a cell in."""

    @abstractmethod
    def column(self, name: str) -> Sequence[Any]: ...

    @abstractmethod
    def first_cells(self) -> Sequence[Any]:
        """Each row's first cell that isn't empty."""

    @abstractmethod
    def row(self, place: int) -> Row: ...

    @abstractmethod
    def rows(self) -> Iterable[Row]: ...

    @abstractmethod
    def where(self, keep: Sequence[bool]) -> "Chunk": ...

    @abstractmethod
    def distinct(self, column: Sequence[T]) -> Iterable[tuple[T, int]]:
        """Each value of a column, in order, with its line. Repeats may be left out."""

    @abstractmethod
    def distinct_rows(self, names: Sequence[str]) -> Iterable[tuple[Row, int]]:
        """As `distinct`, for rows. All but these columns may be left out."""

    @abstractmethod
    def map(self, convert: Callable[[Any], T], column: Sequence[Any]) -> list[T]:
        """What `convert` gives for each value of a column. It may not be called for repeats."""

    @abstractmethod
    def map_rows(self, convert: Callable[[Row], T], names: Sequence[str]) -> list[T]:
        """As `map`, for rows. All but these columns may be left out."""


@dataclass
class TextChunk(Chunk):
    """Columns of text, from CSV."""

    lines: Sequence[int]
    names: Sequence[str]
    columns: Sequence[Sequence[str | None]]

    def fields(self) -> Collection[str]:
        return self.names

    def column(self, name: str) -> Sequence[str | None]:
        return self.columns[self.names.index(name)] if name in self.names else [None] * len(self)

    def first_cells(self) -> Sequence[str | None]:
        if None not in self.columns[0]:
            return self.columns[0]
        return [next(filter(None, cells)) for cells in zip(*self.columns, strict=True)]

    def row(self, place: int) -> Row:
        return row_of(self.names, [column[place] for column in self.columns])

    def rows(self) -> Iterator[Row]:
        return (row_of(self.names, cells) for cells in zip(*self.columns, strict=True))

    def where(self, keep: Sequence[bool]) -> "TextChunk":
        columns = [list(compress(column, keep)) for column in self.columns]
        return TextChunk(list(compress(self.lines, keep)), self.names, columns)

    def distinct(self, column: Iterable[T]) -> Iterable[tuple[T, int]]:
        first_lines: dict[T, int] = {}
        deque(map(first_lines.setdefault, column, self.lines), maxlen=0)
        return first_lines.items()

    def distinct_rows(self, names: Sequence[str]) -> Iterator[tuple[Row, int]]:
        return ((row_of(names, cells), line) for cells, line in self.distinct(self._cells(names)))

    def map(self, convert: Callable[[Any], T], column: Sequence[Any]) -> list[T]:
        results = {value: convert(value) for value in set(column)}
        return list(map(results.__getitem__, column))

    def map_rows(self, convert: Callable[[Row], T], names: Sequence[str]) -> list[T]:
        return self.map(lambda cells: convert(row_of(names, cells)), list(self._cells(names)))

    def _cells(self, names: Sequence[str]) -> Iterator[tuple[str | None, ...]]:
        return zip(*map(self.column, names), strict=True)


@dataclass
class RowChunk(Chunk):
    """Rows that may each have other fields, as JSON's do.

    Repeats aren't looked for, since a list can't be hashed, and Python takes `true` for 1.
    """

    lines: Sequence[int]
    items: Sequence[Row]

    def fields(self) -> Collection[str]:
        return set[str]().union(*self.items)

    def column(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.items]

    def first_cells(self) -> list[Any]:
        return [next(iter(row.values()), None) for row in self.items]

    def row(self, place: int) -> Row:
        return self.items[place]

    def rows(self) -> Sequence[Row]:
        return self.items

    def where(self, keep: Sequence[bool]) -> "RowChunk":
        return RowChunk(list(compress(self.lines, keep)), list(compress(self.items, keep)))

    def distinct(self, column: Sequence[T]) -> Iterator[tuple[T, int]]:
        return zip(column, self.lines, strict=True)

    def distinct_rows(self, names: Sequence[str]) -> Iterator[tuple[Row, int]]:
        return self.distinct(self.items)

    def map(self, convert: Callable[[Any], T], column: Sequence[Any]) -> list[T]:
        return list(map(convert, column))

    def map_rows(self, convert: Callable[[Row], T], names: Sequence[str]) -> list[T]:
        return self.map(convert, self.items)


def row_of(names: Iterable[str], cells: Iterable[str | None]) -> Row:
    """It leaves out the cells that are empty, or have no name."""
    return {name: cell for name, cell in zip(names, cells, strict=True) if name and cell}
