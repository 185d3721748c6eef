"""A partition's mark, and the steps that build a new generation of it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tocsin.prices import ids
from tocsin.prices.index import layout
from tocsin.prices.index.partition import Call, Index, Partition, Refused, new_token
from tocsin.prices.records import Placement, Quote
from tocsin.storage.cursors import Cursor
from tocsin.storage.redis import Argument

_SLOTS_PER_WIPE = 300


class Mark(NamedTuple):
    is_open: bool
    written: Cursor  # the last entry appended to the stream

    def follows(self, recorded: Cursor) -> bool:
        """Whether this is the very index that SQL has been recording, with nothing forgotten."""
        return self.written.generation == recorded.generation and self.written >= recorded


def read_marks(index: Index) -> list[Mark | None]:
    found, _ = index.run_each("mark", "mark", {p.number: Call() for p in index.partitions})
    return [_mark(*found[p.number]) if p.number in found else None for p in index.partitions]


def read_mark(partition: Partition) -> Mark | None:
    try:
        return _mark(*partition.run("mark", "mark"))
    except Refused:
        return None


def _mark(state: bytes, generation: bytes, entries: bytes) -> Mark:
    return Mark(state == b"open", Cursor(int(generation), int(entries)))


class Build:
    """One rebuild. Its methods are called in order, and each is refused if the lease is lost."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._lease: list[Argument] = [new_token(), partition.limits.lease_ms]
        self._pages = 0

    def close(self) -> int:
        """Takes or renews the lease. Returns how many slots may have sets."""
        (slots,) = self._run("rebuild_close", "mark zones")
        return int(slots)

    def wipe(self, slots: int) -> None:
        for first in range(0, slots, _SLOTS_PER_WIPE):
            self._run("rebuild_wipe", "", slots=range(first, min(first + _SLOTS_PER_WIPE, slots)))
        self._run("rebuild_wipe", " ".join(layout.KEYS))

    def load_quotes(self, quotes: Mapping[int, Quote]) -> None:
        """Each call has all the quotes, by symbol id, of one range of slots."""
        slots = np.array([ids.slot_of(symbol_id) for symbol_id in quotes])
        first = int(slots.min())
        packed = np.zeros(slots.max() - first + 1, layout.QUOTE)
        packed[slots - first] = np.array([tuple(quote) for quote in quotes.values()], layout.QUOTE)
        self._run("rebuild_quotes", "quotes", [first, packed.tobytes()])

    def begin(self, generation: int, positions: Mapping[str, str]) -> None:
        self._run("rebuild_begin", "mark positions", [generation, *chain(*positions.items())])

    def load_alerts(self, placements: Sequence[Placement]) -> None:
        """Fastest when each symbol's alerts come together."""
        self._pages += 1
        lines = "\n".join(
            f"{ids.slot_of(alert.symbol_id)} {layout.member(alert)} {alert.phase} "
            f"{layout.optional(alert.cooldown_ends)} {layout.rule_text(alert.rule)}"
            for alert in placements
        )
        slots = {ids.slot_of(alert.symbol_id) for alert in placements}
        self._run(
            "rebuild_alerts", "mark quotes zones seen rules stream", [self._pages, lines], slots
        )

    def renew(self) -> None:
        """Keeps the lease through work that is done by other scripts."""
        self._run("rebuild_renew", "")

    def open(self, generation: int) -> None:
        self._run("rebuild_open", "mark", [generation])

    def _run(
        self, script: str, keys: str, args: Sequence[Argument] = (), slots: Iterable[int] = ()
    ) -> list[Any]:
        return self._partition.run(script, f"lease {keys}", [*self._lease, *args], slots)
