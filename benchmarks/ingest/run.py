"""Runs each part on both versions in turns, a batch of the seeded market at a time.

For the Lambda handler, the stream has a shard for each partition, and an event holds a tenth of a
second of one shard: one frame, or JSON arrays in order of time. Its time starts once the event has
been decoded, which is the runtime's work.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from benchmarks.ingest import producing
from benchmarks.ingest.feed import Feed
from benchmarks.ingest.installation import Installation, open_installation
from benchmarks.ingest.replay import replay
from benchmarks.ingest.sides import Side, compared, in_turns, open_sides
from benchmarks.report import Figure, progress
from benchmarks.ticks.workload import TICKS_PER_BATCH, generate

# Each part's rounds, in a full run and in a quick one. One more comes first, to warm up.
PARTS = {
    "frames": (20, 4),
    "json": (4, 1),
    "post": (2, 1),
    "producer": (3, 1),
    "pack_ticks": (3, 1),
    "replay": (1, 1),
}
ALERTS = 20_000
TICKS_PER_RECORD = 1000
TICKS_PER_REQUEST = 10_000


class _Entrance(NamedTuple):
    """A way into a running Tocsin."""

    label: str
    bar: float
    payloads_of: Callable[[Sequence[bytes]], list[Any]]
    send: Callable[[Installation, Any, int], float]


def _arrays(packed: Sequence[bytes], size: int) -> list[bytes]:
    return [piece.as_json() for piece in Feed.of(packed).pieces(size)]


_ENTRANCES = {
    "frames": _Entrance(
        "Frames through the Lambda handler",
        4,
        lambda batch: [[frame] for frame in batch],
        Installation.handle,
    ),
    "json": _Entrance(
        "JSON through the Lambda handler",
        8,
        lambda batch: [_arrays([frame], TICKS_PER_RECORD) for frame in batch],
        Installation.handle,
    ),
    "post": _Entrance(
        "POST /ticks in JSON", 4, partial(_arrays, size=TICKS_PER_REQUEST), Installation.post
    ),
}


def run(quick: bool, parts: Sequence[str] = ()) -> list[Figure]:
    rounds = {name: sizes[quick] for name, sizes in PARTS.items() if name in (parts or PARTS)}
    figures = []
    with open_sides() as sides:
        if served := {name: count for name, count in rounds.items() if name in _ENTRANCES}:
            figures += _on_servers(sides, served, ALERTS // 4 if quick else ALERTS)
        for name, part in (("producer", producing.producer), ("pack_ticks", producing.pack_ticks)):
            if name in rounds:
                progress(f"Timing `{name}`")
                figures += part(*sides, generate(rounds[name] + 1, alerts=ALERTS).batches)
        if "replay" in rounds:
            progress("Timing `replay`")
            figures += replay(*sides, rounds["replay"])
    return figures


def _on_servers(sides: Sequence[Side], rounds: dict[str, int], alerts: int) -> list[Figure]:
    workload = generate(sum(rounds.values()) + len(rounds), alerts=alerts)
    figures, done = [], 0
    with ExitStack() as stack:
        installations = []
        for side in sides:
            progress(f"Installing {side.name}, with {alerts:,} alerts")
            installations.append(stack.enter_context(open_installation(side, workload)))
        for name, count in rounds.items():
            progress(f"Timing `{name}`")
            entrance, batches = _ENTRANCES[name], workload.batches[done : done + count + 1]
            contenders = [partial(_turn, entrance, each) for each in installations]
            seconds = in_turns(contenders, map(entrance.payloads_of, batches))
            done += len(batches)
            for installation in installations:
                installation.check_fires(done)
            here, release = (TICKS_PER_BATCH / each for each in seconds)
            figures += compared(name, entrance.label, here, release, entrance.bar)
    return figures


def _turn(entrance: _Entrance, installation: Installation, payloads: list[Any]) -> float:
    return entrance.send(installation, payloads, TICKS_PER_BATCH)
