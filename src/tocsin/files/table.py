"""Reads a CSV or JSON Lines file as rows of named fields. It streams, and can be read again."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, BinaryIO

from tocsin.errors import Invalid
from tocsin.text import NOT_A_NAME, is_name, parse_json

MAX_LINE_LENGTH = 1_000_000
_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
_BRACE = re.compile("[{}]")

Row = dict[str, Any]
Watch = Callable[[BinaryIO], BinaryIO]


@dataclass
class Table:
    path: Path
    label: str  # what messages call it
    needs: Sequence[str]  # a header is recognised by one of these. With none, CSV is refused.
    aliases: Mapping[str, str]
    is_strict: bool = False  # whether every value must count
    exact: Collection[str] = ()  # fields whose JSON strings are not trimmed
    columns: Mapping[str, str] = field(default_factory=dict)  # from --column: headings, by field
    separator: str | None = None  # found by the first read. JSON Lines has none.

    def __post_init__(self) -> None:
        self.aliases = with_columns(self.aliases, self.columns)

    def rows(self, watch: Watch | None = None) -> Iterator[tuple[int, Row]]:
        """Each row that isn't empty, and its line number. Empty cells are left out."""
        with self._lines(watch) as lines:
            top = list(islice(lines, _LINES_ABOVE_HEADER))
            if re.match(r"\s*\[\s*{", "".join(top)):
                raise self.fault("This is a JSON array. Save it as JSON Lines, an object a line.")
            if any(line.lstrip().startswith("{") for line in top):
                yield from self._json_rows(chain(top, lines))
            elif self.needs:
                yield from self._csv_rows(top, lines)
            elif "".join(top).strip():
                raise self.fault("It must be JSON Lines, an object a line.")

    def identified(self, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, str, Row]]:
        """Takes out each row's `id`. One that has none gets its number in the file, from 1."""
        seen = set()
        for count, (line, row) in enumerate(rows, 1):
            given = str(row.pop("id", count))
            if not is_name(given):
                raise self.fault(f"id: {NOT_A_NAME}", line)
            if given in seen:
                raise self.fault(f"The id {given!r} is used twice.", line)
            seen.add(given)
            yield line, given, row

    def fault(self, cause: object, line: int | None = None) -> Invalid:
        place = self.label if line is None else f"{self.label}, line {line}"
        return Invalid("invalid_file", str(cause), place)

    @contextmanager
    def _lines(self, watch: Watch | None) -> Iterator[Iterator[str]]:
        try:
            with self.path.open("rb") as file:
                raw = watch(file) if watch else file
                data = gzip.GzipFile(fileobj=raw) if self.path.suffix.lower() == ".gz" else raw
                with io.TextIOWrapper(data, "utf-8-sig", newline="") as text:
                    yield self._bounded(text)
        except UnicodeDecodeError:
            raise self.fault(
                "It is not UTF-8 text. Save it as UTF-8, or name it .gz if it is gzipped."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise self.fault(f"It can't be read: {error}") from None

    def _bounded(self, text: io.TextIOWrapper) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
            if len(line) == MAX_LINE_LENGTH:
                raise self.fault(f"A line may have up to {MAX_LINE_LENGTH:,} characters.", number)
            yield line

    def _json_rows(self, lines: Iterator[str]) -> Iterator[tuple[int, Row]]:
        below_title = dropwhile(lambda pair: not _BRACE.search(pair[1]), enumerate(lines, 1))
        for number, line in below_title:
            if not line.strip():
                continue
            try:
                yield number, json_row(line, self.aliases, self.exact)
            except Invalid as error:
                raise self.fault(error, number) from None

    def _csv_rows(self, top: list[str], rest: Iterator[str]) -> Iterator[tuple[int, Row]]:
        above, names = self._find_header(top)
        reader = self._reader(chain(top[above:], rest))
        try:
            for cells in reader:
                line = above + reader.line_num
                if self.is_strict and any(
                    c.strip() for n, c in zip(names, cells, strict=False) if not n
                ):
                    raise self.fault("It has a value in a column with no heading.", line)
                if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
                    cause = f"It has more cells than the header. Is a {self.separator!r} unquoted?"
                    raise self.fault(cause, line)
                named = zip(names, map(str.strip, cells), strict=False)
                if row := {name: cell for name, cell in named if name and cell}:
                    yield line, row
        except csv.Error as error:
            raise self.fault(f"It is not valid CSV: {error}.", above + reader.line_num) from None

    def _find_header(self, top: list[str]) -> tuple[int, list[str]]:
        """How many lines there are down to the header, and the names in it."""
        candidates = []
        for number, line in enumerate(top, 1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line[:10_000]], delimiter=separator), [])
                names = [_name(cell, self.aliases) for cell in cells]
                if any(name in names for name in self.needs):
                    candidates.append((sum(map(bool, names)), -number, separator, names))
        if not candidates:
            wanted = " or ".join(f"`{name}`" for name in self.needs)
            advice = f"If it has another name, give --column {self.needs[0]}=NAME."
            raise self.fault(f"No header with a {wanted} column was found. {advice}")
        # A title may be that very word, so the widest line wins, and then the earliest.
        _, number, self.separator, names = max(candidates, key=lambda found: found[:2])
        if doubled := [name for name, count in Counter(names).items() if name and count > 1]:
            raise self.fault(f"Two columns both give `{doubled[0]}`.", -number)
        for name, heading in self.columns.items():
            if self.aliases[_plain(heading)] not in names:
                raise self.fault(f"--column {name}={heading}: there is no such column.", -number)
        return -number, names

    def _reader(self, lines: Iterator[str]) -> Any:
        return csv.reader(
            lines, delimiter=self.separator or ",", skipinitialspace=True, strict=True
        )


def json_row(line: str | bytes, aliases: Mapping[str, str], exact: Collection[str] = ()) -> Row:
    row = parse_json(line)
    if not isinstance(row, dict):
        raise Invalid("invalid_json", "Each line must be a JSON object.")
    cells = ((key, cell.strip() if isinstance(cell, str) else cell) for key, cell in row.items())
    named = {_name(key, aliases): cell for key, cell in cells if cell not in (None, "")}
    return named | {name: row[name] for name in exact if row.get(name)}


def _name(heading: str, aliases: Mapping[str, str]) -> str:
    return aliases.get(_plain(heading), heading.strip())


def _plain(heading: str) -> str:
    """`Target Price`, `targetPrice` and `TARGET_PRICE` are all one name."""
    return re.sub(r"[\W_]+", "", heading).casefold()


def with_columns(aliases: Mapping[str, str], columns: Mapping[str, str]) -> Mapping[str, str]:
    """The aliases, once each field in `columns` comes from the heading given, and from no other."""
    chosen = {}
    for name, heading in columns.items():
        if _plain(name) not in aliases:
            known = ", ".join(sorted(set(aliases.values())))
            raise Invalid("invalid_field", f"It must be one of {known}.", f"--column {name}")
        chosen[_plain(heading)] = aliases[_plain(name)]
    displaced = {key: f"unused {key}" for key, name in aliases.items() if name in chosen.values()}
    return {**aliases, **displaced, **chosen}


def spellings(*names: str, **others: str) -> dict[str, str]:
    """Aliases for a table: each of `names`, and `others` that stand for one of them."""
    return {name.replace("_", ""): name for name in names} | others
