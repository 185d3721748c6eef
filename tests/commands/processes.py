"""Runs Tocsin as people do: in processes of its own, spoken to over HTTP."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.harness import Client, bearer
from tests.servers import wait_until

CHECKOUT = Path(__file__).parents[2]
TOCSIN = [sys.executable, "-m", "tocsin"]


def environment(settings):
    names = ("data_dir", "database_url", "redis_url", "secret_key", "partitions")
    given = {f"TOCSIN_{name.upper()}": getattr(settings, name) for name in names}
    return os.environ | {name: str(value) for name, value in given.items() if value}


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


class Process:
    def __init__(self, popen, log):
        self.popen, self._log = popen, log

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def expect(self, pattern):
        def found():
            assert self.popen.poll() is None, self.output
            return re.search(pattern, self.output)

        return wait_until(found, repr(pattern))

    def api(self):
        return Remote(self.expect(r"(?i)listening (?:on|at:) (http://\S+)")[1])

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        return self.popen.wait(60)

    def kill_all(self):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)


@contextmanager
def started(*command, **options):
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log, process_group=0, **options) as popen,
    ):
        process = Process(popen, log)
        try:
            yield process
        finally:
            process.kill_all()


class Remote(Client):
    def __init__(self, address):
        super().__init__()
        self.address = address

    def call(self, method, path, body=None, *, user="ada", scopes=(), headers=()):
        request = urllib.request.Request(
            f"{self.address}/api/v1{path}",
            None if body is None else json.dumps(body).encode(),
            bearer(user, *scopes) | dict(headers),
            method=method,
        )
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.loads(reply.read() or "null")
