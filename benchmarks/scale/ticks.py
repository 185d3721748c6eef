"""One feeding process against the usual designs: in whole batches and small, and while edited."""

import gc
import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any

import numpy as np

from benchmarks.report import Figure, progress
from benchmarks.ticks.engine import Engine
from benchmarks.ticks.loading import GENERATION
from benchmarks.ticks.run import Take, check, load_postgresql, load_textbook, load_tocsin, rates
from benchmarks.ticks.workload import ALERTS, Workload, generate
from tocsin.prices import ids
from tocsin.prices.index import edits
from tocsin.prices.index.patience import persist
from tocsin.prices.records import Placement
from tocsin.prices.rules import Condition, Phase, Rule
from tocsin.storage import owned
from tocsin.storage.cursors import Cursor

EDITS_PER_SEC = 10_000
_EDITS_PER_CALL = 20
_LONG_TAIL = 2_000_000


def run(quick: bool) -> list[Figure]:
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
        with _editor(engine, workload) as (while_editing, edit_rate):
            beside_edits = rates([while_editing(engine.take_frames), book.take_frames], edited)
            edits_made = edit_rate()
        check(engine.fired(), workload.fires)
        check(book.fired(), workload.fires)
        check(join.fired(), workload.fires[:each])
    return [
        Figure("ticks", "Ticks, one process", own, "/s"),
        Figure("vs_textbook", "Against the textbook", own / textbook, "x", at_least=25),
        Figure("vs_postgresql", "Against PostgreSQL", own / sql, "x", at_least=8),
        *_pair("small", "A partition's frame at a time", singly, 12),
        *_pair("edited", "While the index is edited", beside_edits, 15),
        Figure("edits", "Those edits", edits_made, "/s", at_least=0.95 * EDITS_PER_SEC),
    ]


def run_long_tail(quick: bool) -> list[Figure]:
    share = 10 if quick else 1
    progress(f"Making the ticks and the alerts of {_LONG_TAIL // share:,} symbols")
    workload = generate(40, _LONG_TAIL // share, ALERTS // share)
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


@contextmanager
def _editor(
    engine: Engine, workload: Workload
) -> Iterator[tuple[Callable[[Take], Take], Callable[[], float]]]:
    """Another process edits Tocsin's index while Tocsin is timed. The textbook is left in peace."""
    forking = multiprocessing.get_context("fork")
    owed, made, spent = forking.Semaphore(0), forking.Value("q", 0), [0.0]
    process = forking.Process(target=_edit, args=(engine, workload, owed, made), daemon=True)

    def while_editing(take: Take) -> Take:
        def timed(batch: Sequence[bytes]) -> None:
            calls = int(spent[0] * EDITS_PER_SEC / _EDITS_PER_CALL)
            started = time.perf_counter()
            take(batch)
            spent[0] += time.perf_counter() - started
            # This batch's share is made during the next.
            for _ in range(int(spent[0] * EDITS_PER_SEC / _EDITS_PER_CALL) - calls):
                owed.release()

        return timed

    process.start()
    try:
        yield while_editing, lambda: made.value / spent[0]
    finally:
        process.kill()


def _edit(engine: Engine, workload: Workload, owed: Any, made: Any) -> None:
    """Each call makes alerts beyond the prices that are traded, and deletes the last call's."""
    rng, numbers, half = np.random.default_rng(2), count(1), _EDITS_PER_CALL // 2
    index, book = engine.services.index, workload.book
    is_spare = np.ones(len(book.target), np.bool_)
    is_spare[np.concatenate(workload.fires)] = False
    by_partition: dict[int, list[tuple[int, Rule]]] = {}
    for row in rng.choice(np.flatnonzero(is_spare), 100_000).tolist():
        symbol_id = int(engine.symbol_ids[book.symbol[row]])
        rule = Rule(
            Condition.ABOVE if book.is_above[row] else Condition.BELOW, float(book.target[row])
        )
        by_partition.setdefault(ids.partition_of(symbol_id), []).append((symbol_id, rule))

    last: dict[int, list[Placement]] = {}
    while owed.acquire():
        number = int(rng.integers(len(index.partitions)))
        some = (
            by_partition[number][at] for at in rng.integers(len(by_partition[number]), size=half)
        )
        new = [Placement(owned.id_for(1, next(numbers)), 1, s, r, Phase.WAITING) for s, r in some]
        both = new + [each._replace(phase=None) for each in last.get(number, ())]
        persist(lambda: edits.edit(index[number], Cursor(GENERATION, 0), both), 60)  # noqa: B023
        last[number] = new
        made.value += len(both)
