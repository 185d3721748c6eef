"""Many symbols' names, kept as one text.

A batch may name tens of thousands of symbols. Making a `str` of each would be a large share of all
the work on it. So the names stay a line each, as a frame has them, and `name_table.py` looks them
up as they are.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, overload


class Names(Sequence[str]):
    """A sequence of names, kept as lines of text. It is split only if they are asked for singly."""

    def __init__(self, text: str, count: int) -> None:
        self.text = text
        self._count = count

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: Any) -> str | list[str]:
        found: str | list[str] = self._lines[index]
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    def __contains__(self, name: object) -> bool:
        return f"\n{name}\n" in f"\n{self.text}\n"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._lines == list(other)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n") if self._count else []


def as_text(names: Sequence[str]) -> str:
    return names.text if isinstance(names, Names) else "\n".join(names)
