"""The program that is timed. It uses only public interfaces, so it runs on any version.

Its argument is a socket, on which it is sent the name of a function here and its arguments. It
answers with the seconds that the work took, and the result.
"""

import gc
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

import tocsin
from functions import kinesis


class Stopwatch:
    seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        gc.collect()  # or the work would pay for the making of its input
        started = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - started


def locate(_: Stopwatch) -> list[str]:
    return [tocsin.__file__, kinesis.__file__]


def handle(watch: Stopwatch, events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000)
    with watch.running():
        return [kinesis.ticks(event, context) for event in events]


def pack_dicts(watch: Stopwatch, arrays: list[bytes]) -> list[bytes]:
    calls = [json.loads(array) for array in arrays]
    with watch.running():
        return [tocsin.pack_ticks(ticks) for ticks in calls]


def pack_columns(watch: Stopwatch, calls: list[dict[str, Any]]) -> list[bytes]:
    with watch.running():
        return [tocsin.pack_ticks(**columns) for columns in calls]


def produce_dicts(watch: Stopwatch, arrays: list[bytes]) -> None:
    calls, producer = [json.loads(array) for array in arrays], _producer()
    with watch.running():
        for ticks in calls:
            producer.send(ticks)
        producer.flush()


def produce_columns(watch: Stopwatch, calls: list[dict[str, Any]]) -> None:
    producer = _producer()
    with watch.running():
        for columns in calls:
            producer.send_columns(**columns)
        producer.flush()


@cache
def _producer() -> tocsin.Producer:
    return tocsin.Producer("kinesis://ticks")


def serve(connection: Connection) -> None:
    while True:
        try:
            name, arguments = connection.recv()
        except EOFError:
            return
        work: Callable[..., object] = globals()[name]
        watch = Stopwatch()
        result = work(watch, *arguments)
        connection.send((watch.seconds, result))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
