"""What the producers share: a buffer that a thread empties, and that blocks callers when full."""

import logging
import threading
from collections import Counter
from collections.abc import Sized
from contextlib import AbstractContextManager, nullcontext
from typing import Generic, Self, TypeVar

from tocsin.errors import Misconfigured, Unavailable
from tocsin.producer.backoff import backoff
from tocsin.producer.lines import Packer, PartitionQueues
from tocsin.producer.outlets import Outlet, PayloadKind, Token
from tocsin.producer.service import ServiceOutlet
from tocsin.producer.stream import StreamOutlet
from tocsin.settings import MAX_PARTITIONS

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Sized)


class BufferedProducer(Generic[T]):
    def __init__(
        self,
        to: str,
        kind: PayloadKind,
        packer: Packer[T],
        token: Token | None,
        partitions: int,
        linger_sec: float,
        timeout_sec: float,
    ) -> None:
        if not 1 <= partitions <= MAX_PARTITIONS:
            raise Misconfigured("bad_setting", f"It must be 1 to {MAX_PARTITIONS}.", "partitions")
        if not 0 < linger_sec <= 3600:
            raise Misconfigured("bad_setting", "It must be over 0, and up to 3600.", "linger_sec")
        self._outcomes, self._replies = Counter[str](), Counter[str]()  # one for each thread
        outlet = _outlet(to, kind, token, partitions, self._replies)
        self._queues = PartitionQueues(outlet, packer)
        self._capacity = kind.most_buffered
        self._linger_sec = linger_sec
        self._timeout_sec = timeout_sec
        self._has_failed = False
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, name="producer", daemon=True)
        self._thread.start()

    @property
    def counts(self) -> dict[str, int]:
        """How many were `sent` and are `unsent`, and how many didn't count, for each reason."""
        reasons = Counter(dict(self._outcomes)) + Counter(dict(self._replies))
        return {"sent": self._queues.sent, "unsent": self._unsent(), **reasons}

    def flush(self) -> None:
        """Returns when all has arrived. If it raises, the rest is kept for the next call."""
        self._release(everything=True)
        self._queue_gathered()
        self._queues.flush(self._timeout_sec)
        self._has_failed = False

    def close(self) -> None:
        self._closed.set()
        self._on_stop()
        try:
            self.flush()
        finally:
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _make_room(self) -> None:
        """Call it before taking an item, so that a caller who gets an error still has the item."""
        if self._closed.is_set():
            raise Misconfigured("closed", "This producer has been closed.")
        if self._has_failed or self._unsent() >= self._capacity:
            with self._waiting_for_room():
                self._queue_gathered()
                self._queues.flush(self._timeout_sec)
            self._has_failed = False

    def _waiting_for_room(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _release(self, *, everything: bool) -> None:
        """Lets a subclass that holds items back pass on those that are due, or all of them."""

    def _queue_gathered(self) -> None:
        """Lets a subclass that gathers items in bulk put them on the queues."""

    def _unsent(self) -> int:
        return self._queues.unsent

    def _on_stop(self) -> None:
        """Tells a subclass that its next item must go through `_make_room`."""

    def _keep_sending(self) -> None:
        pauses, pause = backoff(), 0.0
        while not self._closed.wait(self._linger_sec + pause):
            try:
                self._release(everything=False)
                self._queue_gathered()
                self._queues.send_some()
                pauses, pause = backoff(), 0.0
                while self._queues.has_a_full_record:
                    self._queue_gathered()
                    if not self._queues.send_some():
                        break
            except Exception as error:
                # An outage may pass before the buffer fills. Anything else is for the caller.
                self._has_failed = not isinstance(error, Unavailable)
                self._on_stop()
                if not (pause or self._has_failed):
                    log.warning("The producer is waiting: %s", error)
                pause = next(pauses)


def _outlet(
    to: str, kind: PayloadKind, token: Token | None, partitions: int, outcomes: Counter[str]
) -> Outlet:
    if to.startswith(("http://", "https://")):
        if token is None:
            raise Misconfigured("bad_setting", "A service needs one, with scope ingest.", "token")
        return ServiceOutlet(to, kind, token, outcomes)
    if to.startswith(("kinesis://", "arn:")):
        return StreamOutlet(to.removeprefix("kinesis://"), partitions, kind.most_per_record)
    detail = "It must be a service's http(s):// address, kinesis://STREAM, or a stream's ARN."
    raise Misconfigured("bad_setting", detail, "to")
