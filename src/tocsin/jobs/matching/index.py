"""The job index in Redis. `search/indexing.py` explains how it works, and computes its contents.

One hash holds every term list, and one string holds the bitmap. Like a partition of the price
index, it also has a build marker and a rebuild lease, and is rebuilt with the same scripts.

`VERSION` is part of every key. Raise it when the layout or the text analysis changes.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from tocsin.errors import Unavailable
from tocsin.jobs.search.indexing import LIST_KEY, Page, Probe, bitmap_position
from tocsin.storage.redis.client import Argument, Redis, ScriptCall
from tocsin.storage.redis.lease import RebuildLease

VERSION = 1
_MARKER, _LEASE, _LISTS, _BITMAP = (
    f"tocsin:jobs:{VERSION}:{{jobs}}:{name}" for name in ("mark", "lease", "shelves", "map")
)
_LISTS_PER_LOOKUP = 1000
_LISTS_PER_UPDATE = 1000
_LEASE_MS = 5000

Chunk = TypeVar("Chunk", bytes, list[Argument])


class Change(NamedTuple):
    """A change to one term list. Removal comes first."""

    list_key: bytes
    removed_id: bytes  # the packed id of a query whose entries are removed, or empty
    added_entries: bytes


class Busy(Unavailable):
    def __init__(self) -> None:
        super().__init__("index_unavailable", "The job index is being rebuilt.")


class JobIndex:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def is_built(self) -> bool:
        return bool(self._redis.run("mark", [_MARKER], [])[:2] == [b"ok", b"open"])

    def candidates(self, probes: Sequence[Probe]) -> list[list[int]]:
        """For each probe, the ids of the queries that may match its posting."""
        generation, pages = self._read_bitmap(
            {page for probe in probes for page in probe.pages.values()}
        )
        wanted = [probe.list_keys(pages) for probe in probes]
        lists = self._read_lists(generation, list(set().union(*wanted)))
        return [
            probe.candidates(b"".join(filter(None, map(lists.get, keys))))
            for probe, keys in zip(probes, wanted, strict=True)
        ]

    def change(self, changes: Iterable[Change]) -> None:
        """Works during a rebuild too: whatever that wipes, it then reads again from SQL."""
        by_list: defaultdict[bytes, tuple[bytearray, bytearray]]
        by_list = defaultdict(lambda: (bytearray(), bytearray()))
        for change in changes:
            ids, entries = by_list[change.list_key]
            ids += change.removed_id
            entries += change.added_entries
        args: list[Argument] = []
        for key, (ids, entries) in by_list.items():
            args += (key, bitmap_position(key), bytes(ids), bytes(entries))
        for chunk in _chunks(args, 4 * _LISTS_PER_UPDATE):
            self._redis.run("job_update", [_LISTS, _BITMAP], chunk)

    def build(self) -> "Build":
        return Build(self._redis)

    def _read_bitmap(self, pages: Collection[Page]) -> tuple[bytes, dict[Page, bytes]]:
        """Returns the index's generation, and the bytes of each page."""
        status, *reply = self._redis.run("job_map", [_MARKER, _BITMAP], list(chain(*pages)))
        if status != b"ok":
            raise Busy
        read = zip(pages, reply[1:], strict=True)
        return reply[0], {page: bits.ljust(page.size, b"\0") for page, bits in read}

    def _read_lists(self, generation: bytes, keys: list[int]) -> dict[int, bytes | None]:
        chunks = _chunks(np.array(keys, "<i8").tobytes(), _LISTS_PER_LOOKUP * LIST_KEY.size)
        replies = self._redis.run_all(
            "job_lookup", [ScriptCall([_MARKER, _LISTS], [generation, chunk]) for chunk in chunks]
        )
        if [b"not_built"] in replies:
            raise Busy
        return dict(zip(keys, chain(*(lists for _, lists in replies)), strict=True))


def _chunks(whole: Chunk, size: int) -> list[Chunk]:
    return [whole[first : first + size] for first in range(0, len(whole), size)]


class Build:
    """One rebuild: `begin`, load, `open`. Each step raises `Busy` if the lease is not held."""

    def __init__(self, redis: Redis) -> None:
        self._generation = secrets.token_hex(8)
        self._lease = RebuildLease(redis, holder=self._generation, length_ms=_LEASE_MS)

    def begin(self) -> None:
        """Takes the lease, closes the index to lookups, and empties it."""
        self._run("rebuild_close", [_MARKER])
        self._run("rebuild_wipe", [_MARKER, _LISTS, _BITMAP])
        self._run("rebuild_begin", [_MARKER], self._generation)

    def keeping_lease(self) -> AbstractContextManager[None]:
        return self._lease.kept()

    def check_lease(self) -> None:
        self._run("rebuild_renew", [])

    def open(self) -> None:
        self._run("rebuild_open", [_MARKER], self._generation)

    def _run(self, script: str, keys: list[str], *args: Argument) -> None:
        if self._lease.run(script, _LEASE, keys, args)[0] != b"ok":
            raise Busy
