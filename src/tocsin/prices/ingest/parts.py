"""The pieces in which a batch reaches the index. Most batches are a single piece."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tocsin.prices.index.partition import Refusal, Refused
from tocsin.prices.index.retry import RetryPolicy
from tocsin.prices.ingest.admission import Admitted
from tocsin.prices.kernel.batch import Ints, Mask
from tocsin.prices.kernel.ingest_batch import IngestBatch
from tocsin.prices.kernel.split_cuts import SplitCut
from tocsin.prices.rules.bands import copy_of
from tocsin.prices.rules.splits import PendingSplit


class SplitToApply(NamedTuple):
    split: PendingSplit
    closes_instant: bool  # see `Splitter.apply`


@dataclass(frozen=True)
class Part:
    """Ticks to commit: a whole batch, one side of a split, or a copy for a symbol's bands."""

    batch: IngestBatch
    retry: RetryPolicy
    rows: Ints | None = None  # where its ticks stand in the whole batch, unless it is the whole
    is_copy: bool = False
    done: frozenset[int] = frozenset()  # partitions that have committed their share already
    # Before it is tried, these refusals are waited out, and this split is applied.
    refusals: Sequence[Refused] = ()
    split: SplitToApply | None = None
    admitted: Admitted | None = None  # by the try before, if that still holds

    def to_retry(
        self,
        refusals: Sequence[Refused],
        committed: Collection[int] = (),
        admitted: Admitted | None = None,
    ) -> "Part":
        if any(refused.refusal != Refusal.STALE for refused in refusals):
            admitted = None
        done = self.done.union(committed)
        return replace(self, done=done, refusals=refusals, split=None, admitted=admitted)

    def cut_at(self, cut: SplitCut) -> list["Part"]:
        """The parts that take its place, in order. The last one applies the split first."""
        source, split = self.batch.source, cut.split
        # Ticks taken out of a record get a position of their own. After the split that record may
        # be delivered again, whole, and its old prices must then be stale, even the last instant's.
        own_source = source and f"{copy_of(source, split.symbol_id)}@{split.effective_at}"
        earlier = ((cut.earlier_records, source), (cut.own_earlier_ticks, own_source))
        to_apply = SplitToApply(split, bool(source and cut.own_earlier_ticks.any()))
        return [
            *(self._where(rows, name) for rows, name in earlier if rows.any()),
            replace(self._where(cut.rest, source), split=to_apply),
        ]

    def _where(self, mask: Mask, source: str | None) -> "Part":
        rows = np.flatnonzero(mask) if self.rows is None else self.rows[mask]
        batch = self.batch.where(mask, source)
        return Part(batch, self.retry.restarted(), rows, self.is_copy, self.done)
