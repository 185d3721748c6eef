"""Runs a handler of the unpacked bundle as Lambda does, with awslambdaric and the Runtime API."""

import json
import queue
import subprocess
import threading
import time
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.infra.tools import BUNDLE, OFFLINE, TOOLS
from tests.servers import HOST

_RUNTIME = ("awslambdaric", "runtime_client*", "simplejson", "snapshot_restore_py.py")
_TIMEOUT_SEC = 60


class FunctionError(Exception):
    pass


def unpack(folder):
    """Lays out the bundle, and beside it the runtime alone, so that nothing fills a gap in it."""
    with zipfile.ZipFile(BUNDLE) as bundle:
        bundle.extractall(folder / "task")
    (folder / "runtime").mkdir()
    for pattern in _RUNTIME:
        (found,) = TOOLS.glob(f"lib/python3.??/site-packages/{pattern}")
        (folder / "runtime" / found.name).symlink_to(found)


def gateway_event(method, path, body=None, token=""):
    return {
        "version": "2.0",
        "rawPath": path,
        "rawQueryString": "",
        "headers": {"authorization": f"Bearer {token}", "host": "example.com"},
        "requestContext": {"http": {"method": method, "sourceIp": HOST, "protocol": "HTTP/1.1"}},
        "body": json.dumps(body),
        "isBase64Encoded": False,
    }


@contextmanager
def serving(handler):
    with ThreadingHTTPServer((HOST, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{HOST}:{server.server_port}"
        finally:
            server.shutdown()


class JsonHandler(BaseHTTPRequestHandler):
    def answer(self, document, headers=(), status=200):
        body = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **dict(headers),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def function(folder, handler, **environment):
    """Yields a callable that invokes it."""
    events, results = queue.Queue(), queue.Queue()

    class RuntimeApi(JsonHandler):
        def do_GET(self):
            if (event := events.get()) is not None:
                deadline_ms = int((time.time() + _TIMEOUT_SEC) * 1000)
                self.answer(
                    event,
                    {
                        "Lambda-Runtime-Aws-Request-Id": "1",
                        "Lambda-Runtime-Deadline-Ms": deadline_ms,
                    },
                )

        def do_POST(self):
            result = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer({}, status=202)
            results.put((self.path, result))

    def invoke(event):
        events.put(event)
        path, result = results.get(timeout=_TIMEOUT_SEC)
        if path.endswith("/error"):
            raise FunctionError(json.dumps(result, indent=2))
        return result

    # -S leaves out the installed packages. -B, since Lambda's copy can't be written to.
    command = [TOOLS / "bin" / "python", "-S", "-B", "-m", "awslambdaric", handler]
    with serving(RuntimeApi) as address:
        given = {
            **OFFLINE,
            **environment,
            "AWS_LAMBDA_RUNTIME_API": address,
            "PYTHONPATH": str(folder / "runtime"),
        }
        with subprocess.Popen(command, cwd=folder / "task", env=given) as running:
            try:
                yield invoke
            finally:
                running.kill()
                events.put(None)  # which ends the wait of its last request
