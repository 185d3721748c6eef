"""Another process, which edits Tocsin's index at a steady rate while Tocsin is being timed."""

import multiprocessing
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count, cycle

import numpy as np

from benchmarks.ticks.engine import Engine
from benchmarks.ticks.loading import GENERATION, pages
from benchmarks.ticks.workload import Workload
from tocsin.prices.index import edits
from tocsin.prices.index.retry import retry_refusals
from tocsin.prices.rules import ids
from tocsin.prices.rules.alert import Placement
from tocsin.prices.rules.conditions import Condition
from tocsin.prices.rules.rule import Phase, Rule
from tocsin.storage.sql import owned
from tocsin.storage.sql.cursors import Cursor

EDITS_PER_SEC = 10_000
_EDITS_PER_CALL = 20
_DRAWN = 100_000

_forking = multiprocessing.get_context("fork")

Call = tuple[int, list[tuple[int, Rule]]]  # a partition, and the alerts to make in it


class Editor:
    """It rests between batches, so it neither slows a baseline nor catches up during one."""

    def __init__(self, engine: Engine, workload: Workload) -> None:
        self._engine, self._calls = engine, _calls(engine, workload)
        self._is_timed, self._spent = _forking.Event(), 0.0
        self._origin, self._made = _forking.RawValue("d"), _forking.RawValue("q")

    @property
    def rate(self) -> float:
        return float(self._made.value / self._spent)

    def take_frames(self, batch: Sequence[bytes]) -> None:
        self._origin.value = time.monotonic() - self._spent
        self._is_timed.set()
        self._engine.take_frames(batch)
        self._is_timed.clear()
        self._spent = time.monotonic() - self._origin.value

    def edit(self) -> None:
        """Each call makes some alerts, and deletes those of its partition's last call."""
        index, numbers = self._engine.services.index, count(1)
        last: dict[int, list[Placement]] = defaultdict(list)
        for number, wanted in cycle(self._calls):
            new = [Placement(owned.id_for(1, next(numbers)), 1, *w, Phase.WAITING) for w in wanted]
            both = new + [each._replace(phase=None) for each in last[number]]
            self._await_turn()
            retry_refusals(partial(edits.edit, index[number], Cursor(GENERATION, 0), both), 60)
            last[number] = new
            self._made.value += len(both)

    def _await_turn(self) -> None:
        while self._is_timed.wait():
            early = self._origin.value + self._made.value / EDITS_PER_SEC - time.monotonic()
            if early <= 0:
                return
            time.sleep(early)


def _calls(engine: Engine, workload: Workload) -> list[Call]:
    """The targets are drawn as the book's were, so some narrow a zone and make a feeder retry."""
    rng, by_partition = np.random.default_rng(2), defaultdict(list)
    drawn = np.column_stack(workload.out_of_reach(_DRAWN))
    for symbol, is_above, cents in rng.permutation(drawn).tolist():
        symbol_id = int(engine.symbol_ids[symbol])
        rule = Rule(Condition.ABOVE if is_above else Condition.BELOW, cents / 100)
        by_partition[ids.partition_of(symbol_id)].append((symbol_id, rule))
    calls = [
        (n, some) for n, own in by_partition.items() for some in pages(own, _EDITS_PER_CALL // 2)
    ]
    return [calls[place] for place in rng.permutation(len(calls))]


@contextmanager
def editing(engine: Engine, workload: Workload) -> Iterator[Editor]:
    editor = Editor(engine, workload)
    process = _forking.Process(target=editor.edit, daemon=True)
    process.start()
    try:
        yield editor
        if not process.is_alive():
            raise AssertionError("The editor failed")
    finally:
        process.kill()
        process.join()
