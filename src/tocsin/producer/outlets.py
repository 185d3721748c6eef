"""Where a producer's records go: a Kinesis stream, or the HTTP API."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

Token = str | Callable[[], str]


class Cargo(NamedTuple):
    """What the records hold, as the API wants to be told."""

    route: str
    content_type: str
    most_per_record: int


class Outlet(Protocol):
    partitions: int  # records of different ones may overtake each other

    def put(self, records: Mapping[int, bytes]) -> set[int]:
        """Takes a record for each of some partitions, and returns those that it knows got there.

        Raises `Unavailable` if none did.
        """
