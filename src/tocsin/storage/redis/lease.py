"""The lease that whoever rebuilds an index holds, for prices and for jobs alike.

A rebuilder may stall, lose its lease, and wake while its successor is at work. So every script of a
rebuild starts by renewing the lease, and does nothing if that fails (`lua/include/lease.lua`).
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from tocsin import loops
from tocsin.storage.redis.client import Argument, Redis, ScriptCall

_RENEWALS_PER_LEASE = 4


class RebuildLease:
    """One holder's lease on any number of indexes, each with a lease key of its own."""

    def __init__(self, redis: Redis, holder: str, length_ms: int) -> None:
        self._redis = redis
        self._holder = holder
        self._length_ms = length_ms
        self._keys: dict[str, None] = {}

    def run(self, script: str, key: str, others: Sequence[str], args: Sequence[Argument]) -> Any:
        """Runs a script that takes or renews the lease at `key`. `kept` renews it from then on."""
        self._keys[key] = None  # first, in case the reply is lost
        return self._redis.run(script, [key, *others], [self._holder, self._length_ms, *args])

    def kept(self) -> AbstractContextManager[None]:
        """Renews it in the background, so that it can be short however long a step takes."""
        every_sec = self._length_ms / 1000 / _RENEWALS_PER_LEASE
        return loops.renewing(lambda: self._renew(self._length_ms), every_sec)

    def give_up(self) -> None:
        self._renew(0)

    def _renew(self, length_ms: int) -> None:
        args: list[Argument] = [self._holder, length_ms]
        self._redis.run_all("rebuild_renew", [ScriptCall([key], args) for key in list(self._keys)])
