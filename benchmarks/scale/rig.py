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


def workers(given: Mapping[str, str], *roles: str) -> AbstractContextManager[None]:
    inherited = {name: value for name, value in os.environ.items() if "TOCSIN_" not in name}
    environment = {**inherited, **given, "TOCSIN_WEBHOOK_ALLOW": HOST}
    command = [sys.executable, "-m", "workers", *roles]
    return servers.process(command, signal.SIGTERM, env=environment)


class Receiver:
    def __init__(self, port: int) -> None:
        self._address = f"http://{HOST}:{port}"
        self.hook = f"{self._address}/hooks/all"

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
    command = [sys.executable, "-m", "benchmarks.delivery.receiver", port]
    with servers.process(command, signal.SIGKILL):
        receiver = Receiver(port)
        servers.wait_until(lambda: receiver.count() == 0, "the receiver")
        yield receiver
