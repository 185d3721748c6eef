"""What the parts share that run a whole Tocsin: its workers, and the far end of its webhooks."""

import json
import os
import signal
import sys
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from tests import servers
from tests.servers import HOST
from tests.servers.processes import restartable


def workers(given: Mapping[str, str], *roles: str) -> AbstractContextManager[int]:
    return python({**given, "TOCSIN_WEBHOOK_ALLOW": HOST}, "workers", *roles)


@contextmanager
def python(given: Mapping[str, str], *command: str) -> Iterator[int]:
    """Runs a module with no settings but those given. The block gets its process's id."""
    inherited = {name: value for name, value in os.environ.items() if "TOCSIN_" not in name}
    words = [sys.executable, "-m", *command]
    with restartable(words, signal.SIGTERM, env={**inherited, **given}) as process:
        yield process.pid


class Receiver:
    def __init__(self, port: int, pid: int) -> None:
        self._address, self.pid = f"http://{HOST}:{port}", pid
        self.hook = f"{self._address}/hooks"

    def count(self) -> int:
        return int(self._get("/count"))

    def arrivals(self) -> list[tuple[int, dict[str, Any]]]:
        """Each fire and when it came, since the last call."""
        return list(self._get("/arrivals"))

    def _get(self, path: str) -> Any:
        with urllib.request.urlopen(self._address + path) as reply:
            return json.load(reply)


@contextmanager
def receiving() -> Iterator[Receiver]:
    port = servers.free_port()
    with python({}, "benchmarks.delivery.receiver", str(port)) as pid:
        receiver = Receiver(port, pid)
        servers.wait_until(lambda: receiver.count() == 0, "the receiver")
        yield receiver
