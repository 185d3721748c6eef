"""The RQ task. Queued tasks hold its dotted name and its arguments, so both are a stored format."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar

from tocsin.delivery.records import DeliveryKey

VERSION = 1

Taker = Callable[[str, Sequence[DeliveryKey]], None]

# Set by the worker that runs the task.
taker: ContextVar[Taker] = ContextVar("taker")


def send(version: int, lease: str, keys: list[list[int]]) -> None:
    """A task from a newer release is dropped. Like any lost task, it is prompted again."""
    if version == VERSION:
        taker.get()(lease, [DeliveryKey(*key) for key in keys])
