"""The interface of a transport, which takes a message to a provider, and how it fails."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import NamedTuple

from tocsin.delivery.records import Message, Suppression


class Failure(Enum):
    TRANSIENT = auto()  # the message was not accepted, but may be later
    UNKNOWN = auto()  # there was no clear answer, so it may have been accepted
    PERMANENT = auto()


class SendError(Exception):
    """The channel's owner sees `cause`, so it names no host or account of the operator's."""

    def __init__(
        self,
        failure: Failure,
        cause: str,
        suppression: Suppression | None = None,
        retry_after: int = 0,
    ) -> None:
        super().__init__(failure, cause, suppression, retry_after)
        self.failure = failure
        self.cause = cause
        self.suppression = suppression
        self.retry_after = retry_after


class Destination(NamedTuple):
    """Something that should get only so many calls at once: a provider, a host or a URL."""

    name: str
    slots: int  # how many calls to it one process may have in flight
    is_shared: bool  # every message of the kind needs it, so waiting for it holds up no others


class Transport(ABC):
    slots = 32  # how many calls one process may have in flight

    @abstractmethod
    async def send(self, message: Message) -> None:
        """Returns once the provider has accepted it, or raises `SendError`. It never retries."""

    def rate_per_sec(self) -> float | None:
        """The most that all workers together may send. This may block."""
        return None

    def destinations(self, owner_id: int, address: str | None) -> list[Destination]:
        return [Destination(type(self).__name__, self.slots, is_shared=True)]

    async def close(self) -> None:  # noqa: B027 (most have nothing to close)
        pass
