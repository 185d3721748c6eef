"""The sender's side: `pack_ticks`, and a `Producer` until its `flush` returns."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import msgspec

from benchmarks.ingest.feed import Feed
from benchmarks.ingest.sides import Driver, Side, compared, in_turns
from benchmarks.report import Figure
from benchmarks.ticks.workload import TICKS_PER_BATCH
from tests.servers import HOST

TICKS_PER_CALL = 100_000

Batches = Sequence[Sequence[bytes]]


def pack_ticks(here: Side, release: Side, batches: Batches) -> list[Figure]:
    rates = _rates("pack", here, release, batches, lambda packed: packed)
    return _figures("pack_ticks", "pack_ticks", *rates)


def producer(here: Side, release: Side, batches: Batches) -> list[Figure]:
    with _Kinesis.serving() as kinesis:
        here, release = (side.given(AWS_ENDPOINT_URL=kinesis.url) for side in (here, release))
        rates = _rates("produce", here, release, batches, lambda _: kinesis.take_records())
    return _figures("producer", "The producer", *rates)


def _rates(
    verb: str, here: Side, release: Side, batches: Batches, frames_of: Callable[[Any], list[bytes]]
) -> list[float]:
    """This checkout's from dicts and from columns, and the release's from dicts."""

    def turn(driver: Driver, form: str, work: tuple[Feed, dict[str, list[Any]]]) -> float:
        feed, calls = work
        seconds, result = driver(f"{verb}_{form}", calls[form])
        if not feed.is_in(frames_of(result)):
            raise AssertionError("The frames hold the wrong ticks, so the speed means nothing")
        return seconds

    with here.driven() as ours, release.driven() as theirs:
        contenders = [(ours, "dicts"), (ours, "columns"), (theirs, "dicts")]
        seconds = in_turns([partial(turn, *each) for each in contenders], map(_calls, batches))
    return [TICKS_PER_BATCH / each for each in seconds]


def _calls(batch: Sequence[bytes]) -> tuple[Feed, dict[str, list[Any]]]:
    feed = Feed.of(batch)
    pieces = list(feed.pieces(TICKS_PER_CALL))
    return feed, {
        "dicts": [piece.as_json() for piece in pieces],
        "columns": [piece.as_columns() for piece in pieces],
    }


def _figures(name: str, label: str, dicts: float, columns: float, release: float) -> list[Figure]:
    return [
        *compared(f"{name}_dicts", f"{label}, from dicts", dicts, release, 10),
        Figure(f"{name}_columns", f"{label}, from columns", columns, "ticks/s"),
        Figure(
            f"{name}_columns_vs_release",
            "  Against the release, from dicts",
            columns / release,
            "x",
            at_least=50,
        ),
    ]


class _Record(msgspec.Struct, rename="pascal"):
    data: bytes


class _PutRecords(msgspec.Struct, rename="pascal"):
    records: list[_Record]


class _Kinesis(ThreadingHTTPServer):
    """Accepts every record at once. It decodes them only when they are asked for."""

    def __init__(self) -> None:
        super().__init__((HOST, 0), _PutHandler)
        self.url = f"http://{HOST}:{self.server_port}"
        self.bodies: list[bytes] = []

    @classmethod
    @contextmanager
    def serving(cls) -> Iterator["_Kinesis"]:
        with cls() as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield server
            finally:
                server.shutdown()

    def take_records(self) -> list[bytes]:
        bodies, self.bodies = self.bodies, []
        calls = (msgspec.json.decode(body, type=_PutRecords) for body in bodies)
        return [record.data for call in calls for record in call.records]


class _PutHandler(BaseHTTPRequestHandler):
    server: _Kinesis
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies.append(body)
        result = {"SequenceNumber": "1", "ShardId": "shardId-000000000000"}
        reply = msgspec.json.encode({"Records": [result] * body.count(b'"Data"')})
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass
