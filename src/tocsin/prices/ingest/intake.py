"""Takes the ticks of a request, and returns only when SQL has what came of them.

A request's ticks are in no stream that could be replayed, and its sender won't repeat them after a
success. So they are acknowledged only once a checkpoint taken after them is recorded.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tocsin.errors import Unavailable
from tocsin.prices.index.partition import Index
from tocsin.prices.index.retry import checkpoint_all
from tocsin.prices.ingest.pipeline import Feeder
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.ingest_batch import Record
from tocsin.prices.kernel.reading import Reading, read_ticks
from tocsin.prices.kernel.verdicts import Verdict
from tocsin.prices.recording.recorder import Recorder
from tocsin.storage.redis.meter import Count, Meter
from tocsin.times import Clock

# API Gateway gives up after 30 s.
RECORDING_TIMEOUT_SEC = 20.0


@dataclass(frozen=True)
class Report:
    accepted: int
    reasons: dict[int, str]  # why each of the other ticks didn't count, by its index


class Intake:
    """Each call returns only when SQL has the ticks' quotes and fires, or raises `Unavailable`."""

    def __init__(
        self, index: Index, feeder: Feeder, recorder: Recorder, meter: Meter, clock: Clock
    ) -> None:
        self._meter = meter
        self._index = index
        self._feeder = feeder
        self._recorder = recorder
        self._clock = clock

    def take_json(self, items: Sequence[object]) -> Report:
        return self.take_reading(read_ticks(items, self._clock()))

    def take_reading(self, reading: Reading) -> Report:
        batch, errors = reading
        report = self.take(batch)
        if not errors:
            return report
        reasons = {index: error.code for index, error in errors.items()}
        self._meter.add_outcomes(Count.TICKS, Counter(reasons.values()))
        indexes = [index for index in range(len(batch) + len(errors)) if index not in errors]
        reasons |= {indexes[row]: reason for row, reason in report.reasons.items()}
        return Report(report.accepted, dict(sorted(reasons.items())))

    def take(self, batch: TickBatch, timeout_sec: float = RECORDING_TIMEOUT_SEC) -> Report:
        receipt = self._feeder.feed([Record(batch, self._clock())])

        # Even if every tick was a duplicate: the earlier try that got them in may be unrecorded.
        targets = checkpoint_all(self._index, receipt.generations, self._index.limits.timeout_sec)
        if {number: cursor.generation for number, cursor in targets.items()} != receipt.generations:
            raise Unavailable("index_unavailable", "The index was rebuilt in the meantime.")
        own = set(np.concatenate(receipt.symbol_ids).tolist() if targets else ())
        self._recorder.record_through(targets, timeout_sec, only=own)

        rows = np.flatnonzero(receipt.verdicts).tolist()
        reasons = {row: Verdict(receipt.verdicts[row]).reason for row in rows}
        accepted = len(batch) - len(reasons)
        self._meter.add_outcomes(Count.TICKS, {**Counter(reasons.values()), "accepted": accepted})
        return Report(accepted, reasons)
