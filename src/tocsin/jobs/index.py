"""The reverse index in Redis: one hash, from each shelf to its packed entries.

It keeps a mark and a rebuild lease just as a partition of the crossing index does, with the same
scripts. The layout's version is in every key, and covers the text analysis too.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tocsin.errors import Unavailable
from tocsin.jobs.filing import Probe
from tocsin.storage.redis import Argument, Redis

VERSION = 1
_MARK, _LEASE, _SHELVES = (
    f"tocsin:jobs:{VERSION}:{{jobs}}:{name}" for name in ("mark", "lease", "shelves")
)
_SHELVES_PER_CALL = 1000
_LEASE_MS = 10_000

Changes = Iterable[tuple[bytes, bytes]]  # a shelf, and what goes on it or comes off


class Busy(Unavailable):
    def __init__(self) -> None:
        super().__init__("index_unavailable", "The job index is being rebuilt.")


class JobIndex:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def generation(self) -> bytes | None:
        """None unless it is whole."""
        match self._redis.run("mark", [_MARK], []):
            case [b"ok", b"open", bytes(generation), _]:
                return generation
        return None

    def candidates(self, probes: Sequence[Probe]) -> list[list[int]]:
        """For each, the ids of the queries that may match."""
        shelves = list({shelf for probe in probes for shelf in probe.shelves})
        calls: list[list[Argument]] = [
            ["HMGET", _SHELVES, *shelves[first : first + _SHELVES_PER_CALL]]
            for first in range(0, len(shelves), _SHELVES_PER_CALL)
        ]
        # Plain reads are much cheaper than a script's. One generation on both sides of them
        # shows that they saw a whole index.
        generation = self.generation()
        replies = self._redis.call_all(calls) if generation else []
        if generation is None or generation != self.generation():
            raise Busy
        found = zip(shelves, (stock for reply in replies for stock in reply), strict=True)
        stocked = {shelf: stock for shelf, stock in found if stock}
        return [probe.candidates(stocked) for probe in probes]

    def change(self, removed: Changes, added: Changes) -> None:
        """Needs no mark: if a rebuild wipes this away, it then reads the same from SQL."""
        by_shelf: defaultdict[bytes, tuple[bytearray, bytearray]]
        by_shelf = defaultdict(lambda: (bytearray(), bytearray()))
        for side, changes in enumerate((removed, added)):
            for shelf, packed in changes:
                by_shelf[shelf][side].extend(packed)
        args = [bytes(part) for shelf, sides in by_shelf.items() for part in (shelf, *sides)]
        size = 3 * _SHELVES_PER_CALL
        for first in range(0, len(args), size):
            self._redis.run("job_file", [_SHELVES], args[first : first + size])

    def build(self) -> "Build":
        return Build(self._redis)


class Build:
    """One rebuild. Its methods are called in order, and each raises `Busy` without the lease."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._holder = secrets.token_hex(8)  # which names its generation too

    def begin(self) -> None:
        self._redis.call("SET", _LEASE, self._holder, "NX", "PX", _LEASE_MS)
        self._run("rebuild_wipe", [_MARK, _SHELVES])
        self._run("rebuild_begin", [_MARK], self._holder)

    def renew(self) -> None:
        self._run("rebuild_renew", [])

    def open(self) -> None:
        self._run("rebuild_open", [_MARK], self._holder)

    def _run(self, script: str, keys: list[str], *args: Argument) -> None:
        if self._redis.run(script, [_LEASE, *keys], [self._holder, _LEASE_MS, *args]) != [b"ok"]:
            raise Busy
