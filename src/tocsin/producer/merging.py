"""Makes one feed of redundant ones, so that a tick which any of them carried counts.

Tocsin drops a tick whose `seq` is behind. If A loses 11 and its 12 went straight on, B's 11 would
come too late. So a tick waits until it is next in line, or has come from every feed, or until the
others have had time enough.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from tocsin.prices.kernel.sequencing import Sequencer
from tocsin.prices.kernel.ticks import Tick
from tocsin.prices.kernel.verdicts import Verdict
from tocsin.prices.rules.quote import NO_SEQ
from tocsin.times import HOUR


@dataclass(slots=True)
class _Waiting:
    tick: Tick
    since: int
    copies: int = 0


@dataclass(slots=True)
class _SymbolQueue:
    """One symbol's ticks that wait for a gap to be filled, and the last that was passed on."""

    passed: Sequencer = field(default_factory=Sequencer)
    waiting: dict[int, _Waiting] = field(default_factory=dict)  # by seq, in order of arrival


class Merger:
    def __init__(self, feeds: int, outcomes: Counter[str]) -> None:
        self._feeds = feeds
        self._outcomes = outcomes
        self._queues: dict[str, _SymbolQueue] = {}
        self._with_waiting: dict[str, _SymbolQueue] = {}

    def add(self, tick: Tick, now: int) -> Iterator[Tick]:
        """Yields the ticks that can go on now."""
        queue = self._queues.get(tick.symbol) or self._queues.setdefault(
            tick.symbol, _SymbolQueue()
        )
        passed = queue.passed
        has_restarted = tick.seq <= passed.last_seq and tick.time > passed.clock + HOUR
        if tick.seq == NO_SEQ or has_restarted:
            yield from self._release(queue, max(queue.waiting, default=NO_SEQ))
        if tick.seq == NO_SEQ:
            yield tick
            return
        if has_restarted:
            passed.start_from(tick.time, NO_SEQ, 0)
        if verdict := passed.verdict_on(tick.time, tick.seq):
            self._outcomes[Verdict(verdict).reason] += 1
        else:
            waiting = queue.waiting.setdefault(tick.seq, _Waiting(tick, now))
            waiting.copies += 1
            self._outcomes[Verdict.DUPLICATE.reason] += waiting.copies > 1
            self._with_waiting[tick.symbol] = queue
            came_from_all = waiting.copies >= self._feeds
            yield from self._release(queue, tick.seq if came_from_all else NO_SEQ)

    def overdue(self, before: int) -> Iterator[Tick]:
        """Yields the ticks that have waited since `before`, giving up on the gaps ahead of them."""
        for queue in self._with_waiting.values():
            late = (seq for seq, waiting in queue.waiting.items() if waiting.since <= before)
            yield from self._release(queue, max(late, default=NO_SEQ))
        self._with_waiting = {
            symbol: queue for symbol, queue in self._with_waiting.items() if queue.waiting
        }

    def _release(self, queue: _SymbolQueue, through: int) -> Iterator[Tick]:
        """Yields the ticks up to the seq `through`, and then any that follow without a gap."""
        if through > queue.passed.last_seq:
            for seq in sorted(seq for seq in queue.waiting if seq <= through):
                yield _pass_on(queue, seq)
        while queue.passed.last_seq + 1 in queue.waiting:
            yield _pass_on(queue, queue.passed.last_seq + 1)


def _pass_on(queue: _SymbolQueue, seq: int) -> Tick:
    tick = queue.waiting.pop(seq).tick
    queue.passed.accept(tick.time, seq)
    return tick
