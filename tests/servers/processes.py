"""What every server needs: a port, a process that ends with its block, and a way to wait for it."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg2
import redis

HOST = "127.0.0.1"


class NotInstalled(Exception):
    pass


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(
    condition: Callable[[], object], what: str, timeout_sec: float = 60, pause_sec: float = 0.02
) -> Any:
    """Returns the first true result. Refused connections count as not yet."""
    deadline, failure = time.monotonic() + timeout_sec, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except (OSError, redis.ConnectionError, psycopg2.OperationalError) as error:
            failure = error
        time.sleep(pause_sec)
    raise TimeoutError(f"Gave up waiting for {what}") from failure


class Process:
    """A command that can be stopped by a signal, and started again."""

    def __init__(self, command: Sequence[object], stop: signal.Signals, **options: Any) -> None:
        self._command = [str(word) for word in command]
        self._stop = stop
        self._options = options
        self.start()

    def start(self) -> None:
        self._running = subprocess.Popen(
            self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **self._options
        )

    @property
    def pid(self) -> int:
        return self._running.pid

    def stop(self) -> int:
        """Returns the exit status."""
        self._running.send_signal(self._stop)
        return self._running.wait()


@contextmanager
def restartable(
    command: Sequence[object], stop: signal.Signals, **options: Any
) -> Iterator[Process]:
    running = Process(command, stop, **options)
    try:
        yield running
    finally:
        running.stop()


@contextmanager
def process(command: Sequence[object], stop: signal.Signals, **options: Any) -> Iterator[None]:
    with restartable(command, stop, **options):
        yield
