"""One partition of the index, and the ways in which its scripts say no."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from tocsin.errors import Unavailable
from tocsin.prices.index import layout
from tocsin.storage.redis import Argument, Redis


class Refusal(StrEnum):
    NOT_BUILT = "not_built"  # there is no mark, or a rebuild is under way
    STALE = "stale"  # what the caller read is out of date
    BUSY = "busy"  # someone else has the turn or the lease
    UNFINISHED = "unfinished"  # an earlier batch has paths left to follow


class Refused(Unavailable):
    """A script changed nothing. The caller may try again."""

    def __init__(self, partition: "Partition", refusal: Refusal) -> None:
        state = "being rebuilt" if refusal == Refusal.NOT_BUILT else "busy"
        super().__init__("index_unavailable", f"Partition {partition.number} is {state}.")
        self.partition = partition
        self.refusal = refusal


@dataclass(frozen=True)
class Limits:
    budget: int = 2000  # entries that one script may pop, which bounds how long it blocks Redis
    patience_sec: float = 5.0  # how long a caller goes on being refused before it gives up
    turn_ms: int = 1000
    lease_ms: int = 10_000
    seen_lag: int = 100  # entries


class Partition:
    def __init__(self, redis: Redis, number: int, limits: Limits) -> None:
        self.redis = redis
        self.number = number
        self.limits = limits
        self._prefix = layout.key_prefix(number)

    def key(self, name: str) -> str:
        return self._prefix + name

    def run(
        self, script: str, keys: str, args: Sequence[Argument] = (), slots: Iterable[int] = ()
    ) -> list[Any]:
        """Runs a script on the keys named in `keys`, and the sets of `slots`."""
        names = [*keys.split(), *layout.set_names(slots)]
        status, *reply = self.redis.run(script, [self._prefix + name for name in names], args)
        if status != b"ok":
            raise Refused(self, Refusal(status.decode()))
        return list(reply)


class Index:
    def __init__(self, redis: Redis, partitions: int, limits: Limits) -> None:
        self.limits = limits
        self.partitions = [Partition(redis, number, limits) for number in range(partitions)]
        self._redis = redis

    def __getitem__(self, number: int) -> Partition:
        return self.partitions[number]

    def ask_each(self, command: str, name: str, *args: Argument) -> list[Any]:
        """Runs a plain command on one key of every partition."""
        return self._redis.call_all([(command, p.key(name), *args) for p in self.partitions])

    def having(self, command: str, name: str) -> list[Partition]:
        """The partitions for which `command` on that key gives something other than 0."""
        answers = self.ask_each(command, name)
        return [p for p, answer in zip(self.partitions, answers, strict=True) if answer]


def new_token() -> str:
    return secrets.token_hex(8)
