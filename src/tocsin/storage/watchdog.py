"""Ends a wait on a server that has frozen. Its kernel still answers, so TCP notices nothing."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LOOKS_EVERY_SEC = 0.25


class Watchdog:
    def __init__(self, patience_sec: float) -> None:
        self._patience_sec = patience_sec
        self._deadlines: dict[int, float] = {}  # by file descriptor
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @contextmanager
    def watching(self, descriptor: int) -> Iterator[None]:
        """Shuts the socket if the block takes too long."""
        with self._lock:
            self._deadlines[descriptor] = time.monotonic() + self._patience_sec
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._deadlines.pop(descriptor, None)

    def _watch(self) -> None:
        while True:
            time.sleep(_LOOKS_EVERY_SEC)
            with self._lock:
                if not self._deadlines:
                    self._thread = None
                    return
                for descriptor, deadline in self._deadlines.items():
                    if time.monotonic() > deadline:
                        with (
                            suppress(OSError),
                            socket.socket(fileno=socket.dup(descriptor)) as stuck,
                        ):
                            stuck.shutdown(socket.SHUT_RDWR)
