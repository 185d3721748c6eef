"""One feeding process against the usual designs: in whole batches and small, and while edited."""

import gc
from collections.abc import Sequence
from contextlib import ExitStack

from benchmarks.report import Figure, progress
from benchmarks.scale.editor import EDITS_PER_SEC, editing
from benchmarks.ticks import likeness
from benchmarks.ticks.run import Take, check, load_postgresql, load_textbook, load_tocsin, rates
from benchmarks.ticks.workload import ALERTS, generate

_LONG_TAIL = 2_000_000


def run(quick: bool) -> list[Figure]:
    likeness.check()
    each = 20 if quick else 60
    progress("Making the ticks and the alerts")
    workload = generate(3 * each, alerts=ALERTS // 10 if quick else ALERTS)
    whole, small, edited = (workload.batches[n * each :][:each] for n in range(3))
    with ExitStack() as stack:
        engine, book = load_tocsin(stack, workload), load_textbook(stack, workload)
        join = load_postgresql(stack, workload)
        gc.freeze()  # as a function or a worker does
        progress("Timing")
        own, textbook, sql = rates([engine.take_frames, book.take_frames, join.take_frames], whole)
        singly = rates([engine.take_frames_singly, _singly(book.take_frames)], small)
        with editing(engine, workload) as editor:
            beside_edits = rates([editor.take_frames, book.take_frames], edited)
        check(engine.fired(), workload.fires)
        check(book.fired(), workload.fires)
        check(join.fired(), workload.fires[:each])
    return [
        Figure("ticks", "Ticks, one process", own, "/s"),
        Figure("vs_textbook", "Against the textbook", own / textbook, "x", at_least=25),
        Figure("vs_postgresql", "Against PostgreSQL", own / sql, "x", at_least=8),
        *_pair("small", "A partition's frame at a time", singly, 12),
        *_pair("edited", "While the index is edited", beside_edits, 15),
        Figure("edits", "Those edits", editor.rate, "/s", at_least=0.95 * EDITS_PER_SEC),
    ]


def run_long_tail(quick: bool) -> list[Figure]:
    likeness.check()
    share = 10 if quick else 1
    progress(f"Making the ticks and the alerts of {_LONG_TAIL // share:,} symbols")
    workload = generate(10 if quick else 30, _LONG_TAIL // share, ALERTS // share)
    with ExitStack() as stack:
        engine, book = load_tocsin(stack, workload), load_textbook(stack, workload)
        gc.freeze()
        found = rates([engine.take_frames, book.take_frames], workload.batches)
        check(engine.fired(), workload.fires)
        check(book.fired(), workload.fires)
    return _pair("tail", "With a long tail of symbols", found, 5)


def _pair(name: str, label: str, found: Sequence[float], bar: float) -> list[Figure]:
    own, textbook = found
    return [
        Figure(name, label, own, "/s"),
        Figure(f"{name}_vs_textbook", "Against the textbook", own / textbook, "x", at_least=bar),
    ]


def _singly(take: Take) -> Take:
    def each(batch: Sequence[bytes]) -> None:
        for frame in batch:
            take([frame])

    return each
