"""Keeps callers from queueing up behind a server that doesn't answer."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tocsin.errors import Unavailable

# A refused connection fails at once, and needs no fuse. A timeout takes at least this long.
SLOW_SEC = 0.9


class Fuse:
    """After a call has timed out, one at a time may try, and the others fail at once."""

    def __init__(self, outage: Callable[[], Unavailable]) -> None:
        self._outage = outage
        self._is_blown = False
        self._trial = threading.Lock()

    @contextmanager
    def guarding(self) -> Iterator[None]:
        is_trial, started = self._is_blown, time.monotonic()
        if is_trial and not self._trial.acquire(blocking=False):
            raise self._outage()
        try:
            yield
        except Unavailable:
            self._is_blown = time.monotonic() - started >= SLOW_SEC
            raise
        else:
            self._is_blown = False
        finally:
            if is_trial:
                self._trial.release()
