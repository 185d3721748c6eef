"""Where a producer's records go: a Kinesis stream, or the HTTP API."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

Token = str | Callable[[], str]


class PayloadKind(NamedTuple):
    """What the records hold: the API's route and content type for it, and how many items."""

    route: str
    content_type: str
    most_per_request: int  # to the API
    most_per_record: int  # on a stream
    most_buffered: int


class Outlet(Protocol):
    partitions: int  # records of different partitions may overtake each other
    most_per_record: int  # items

    def put(self, records: Mapping[int, bytes]) -> set[int]:
        """Sends a record for each of some partitions. Returns those known to have arrived.

        Raises `Unavailable` if none did.
        """
