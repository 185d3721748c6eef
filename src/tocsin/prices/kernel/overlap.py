"""Finds the ticks of a stream replay that a symbol's stored quote has counted already.

A replay resumes at the last checkpoint. But a quote also reaches SQL with each change of an alert,
and so may be ahead of that. Most of the ticks in between are then dropped as stale. Those with no
`seq` and the very time of the quote are not, since ticks may share a time.

Say 251 and 249 come after a checkpoint, in one millisecond. The first fires a recurring
`above 250` with no cooldown, the second makes it ready again, and SQL records both. If the replay
accepted 251 once more, the alert would fire twice for one crossing.

So a quote counts its symbol's accepted ticks, and SQL keeps that count both for the latest quote
and for the one at the checkpoint. Here they differ by two. The replayed ticks are judged again from
the checkpoint's state, and all up to the second that is accepted are marked as stale.
"""

from collections.abc import Iterable, Mapping

import cython
import numpy as np

from tocsin.prices.kernel.batch import Mask
from tocsin.prices.kernel.grouping import Grouped
from tocsin.prices.kernel.ingest_batch import IngestBatch, Position
from tocsin.prices.kernel.verdicts import Verdicts
from tocsin.prices.rules import ids
from tocsin.prices.rules.quote import StoredQuote

if not cython.compiled:
    from tocsin.prices.kernel.c_types import ByteBuffer, IntView, i64
    from tocsin.prices.kernel.sequencing import Sequencer


@cython.final
@cython.cclass
class _Ahead:
    """A quote that is ahead: how far the replay has come, and how many ticks are left."""

    sequencer: Sequencer
    ticks_left: i64
    latest_clock: i64

    def __init__(self, stored: StoredQuote) -> None:
        self.sequencer = Sequencer()
        self.sequencer.start_from(stored.base.clock, stored.base.seq, stored.base.seq_age)
        self.ticks_left = stored.latest.ticks - stored.base.ticks
        self.latest_clock = stored.latest.clock

    @cython.cfunc
    def has_seen(self, time: i64, seq: i64) -> bool:
        """Counts off the symbol's next tick."""
        if self.ticks_left <= 0:
            return False
        if not self.sequencer.verdict_on(time, seq):
            self.sequencer.accept(time, seq)
            self.ticks_left -= 1
        # Some of the count may have come over HTTP, and is not in the stream. So a tick that is
        # timed after the stored quote is never dropped.
        return time <= self.latest_clock


class Overlap:
    def __init__(self, ahead: Iterable[StoredQuote]) -> None:
        self._ahead = {stored.symbol_id: _Ahead(stored) for stored in ahead}

    @property
    def has_ticks_left(self) -> bool:
        return bool(self._ahead)

    def count_off(
        self,
        batch: IngestBatch,
        grouped: Grouped,
        rejections: Verdicts,
        checkpointed: Mapping[int, Position | None],
    ) -> Mask:
        """Marks the ticks that the stored quotes have seen, and moves on past them.

        Call it with every batch of the replay, once each and in order. `checkpointed` has each
        partition's position in the batch's source.
        """
        time: IntView = batch.ticks.time.data
        seq: IntView = batch.ticks.seq.data
        starts: IntView = grouped.starts.data
        ends: IntView = grouped.ends.data
        first_runs: IntView = grouped.first_runs.data
        rejected: ByteBuffer = rejections.data
        marks = np.zeros(len(batch), np.uint8)
        was_seen: ByteBuffer = marks.data

        for partition, own in grouped.partitions.items():
            first_new_row: i64 = batch.rows_through(checkpointed[partition])
            symbol_ids = ids.symbol_id(partition, 0) | grouped.slots[own]
            symbol: i64
            for symbol, symbol_id in enumerate(symbol_ids.tolist(), own.start):
                if symbol_id not in self._ahead:
                    continue
                ahead: _Ahead = self._ahead[symbol_id]
                for run in range(first_runs[symbol], first_runs[symbol + 1]):
                    for row in range(max(starts[run], first_new_row), ends[run]):
                        was_seen[row] = not rejected[row] and ahead.has_seen(time[row], seq[row])
                if ahead.ticks_left <= 0:
                    del self._ahead[symbol_id]
        return marks.view(np.bool_)
