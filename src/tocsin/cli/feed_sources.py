"""What `tocsin feed` reads: files, which are checked whole first, or a pipe, line by line."""

import gzip
import heapq
import sys
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import click

from tocsin import times
from tocsin.cli.reading import Source
from tocsin.errors import Invalid
from tocsin.files.notation import TimeColumn
from tocsin.files.table import MAX_LINE_LENGTH
from tocsin.jobs.files import PostingFile, is_posting, lone_event
from tocsin.jobs.records import JobEvent
from tocsin.prices.files.prices import Hints, PriceFile, lone_tick
from tocsin.prices.ticks import Tick
from tocsin.text import parse_json, printable

_LINES_LOOKED_AT = 50


@dataclass
class Feed:
    is_of_jobs: bool
    items: Iterable[Any] = ()  # job events, or ticks
    skipped: Counter[str] = field(default_factory=Counter)
    faults: int = 0


def open_feed(names: Sequence[str], hints: Hints, folder: Path, stack: ExitStack) -> Feed:
    head = b""
    if list(names) == ["-"]:
        lines = iter(partial(sys.stdin.buffer.readline, MAX_LINE_LENGTH), b"")
        top = [*_through_first_object(lines)]
        if top and _is_an_object(top[-1]):
            feed = Feed(is_posting(top[-1]))
            feed.items = _as_they_come(feed, chain(top, lines), hints)
            return feed
        head = b"".join(top)

    sources = [stack.enter_context(Source(name, folder, head)) for name in names]
    kinds = {_holds_postings(source.path) for source in sources}
    if len(kinds) > 1:
        raise click.UsageError("Some of these hold prices, and some postings. Send them apart.")
    return _postings(sources, hints) if kinds.pop() else _prices(sources, hints)


def _through_first_object(lines: Iterator[bytes]) -> Iterator[bytes]:
    """A banner or a broken line may come first. With no JSON near its top, the pipe is a file."""
    for line in islice(lines, _LINES_LOOKED_AT):
        yield line
        if _is_an_object(line):
            return


def _is_an_object(line: bytes) -> bool:
    with suppress(Invalid):
        return isinstance(parse_json(line), dict)
    return False


def _as_they_come(feed: Feed, lines: Iterable[bytes], hints: Hints) -> Iterator[Tick | JobEvent]:
    """A live feed outlives a bad line."""
    for number, text in enumerate(lines, 1):
        try:
            if not text.strip():
                continue
            if feed.is_of_jobs:
                yield lone_event(text, number, _time_column(hints))
            elif isinstance(tick := lone_tick(text, number, hints, times.now()), str):
                feed.skipped[tick] += 1
            else:
                yield tick
        except Invalid as error:
            feed.faults += 1
            click.echo(printable(f"standard input, line {number}: {error}"), err=True)


def _holds_postings(path: Path) -> bool:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    # What can't be read here is explained by the reader of prices.
    with suppress(OSError, EOFError, zlib.error), opener(path, "rb") as file:
        lines = iter(partial(file.readline, MAX_LINE_LENGTH), b"")
        return any(map(is_posting, islice(lines, _LINES_LOOKED_AT)))
    return False


def _postings(sources: Sequence[Source], hints: Hints) -> Feed:
    files = {
        s: PostingFile(s.path, s.label, _time_column(hints), s.watch("Reading")) for s in sources
    }
    for source, file in files.items():
        deque(file.events(source.watch("Checking")), maxlen=0)
    return Feed(True, chain(*(file.events(s.watch("Sending")) for s, file in files.items())))


def _prices(sources: Sequence[Source], hints: Hints) -> Feed:
    files = {s: PriceFile(s.path, s.label, hints, s.watch("Reading")) for s in sources}
    now, skipped = times.now(), Counter[str]()
    for source, file in files.items():
        deque(file.ticks(now, source.watch("Checking")), maxlen=0)
        skipped += file.skipped
    each = (file.ticks(now, source.watch("Sending")) for source, file in files.items())
    return Feed(False, heapq.merge(*each, key=attrgetter("time", "seq")), skipped)


def _time_column(hints: Hints) -> TimeColumn:
    return TimeColumn(hints.date_order, zone=hints.zone)
