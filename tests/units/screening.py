"""The kernel's screen with no index behind it. A symbol's name is its slot in partition 0."""

import numpy as np

from tocsin.prices.index.layout import read_quotes
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.grouping import group
from tocsin.prices.kernel.ingest_batch import IngestBatch, Record
from tocsin.prices.kernel.packed import QUOTE, ZONE
from tocsin.prices.kernel.screen import Screen
from tocsin.prices.kernel.snapshot import Snapshot, Spans
from tocsin.prices.kernel.verdicts import all_accepted


class Screening:
    def __init__(self, slots):
        quotes, zones = bytearray(slots * QUOTE.itemsize), bytearray(slots * ZONE.itemsize)
        spans = Spans(np.array([0]), np.array([slots]))
        self.snapshot = Snapshot(1, "", None, spans, quotes, zones, [], [])
        self.zones = np.frombuffer(zones, ZONE)

    def take(self, ticks):
        """Returns their verdicts, and keeps the partition's update."""
        batch, verdicts = TickBatch.of(ticks), all_accepted(len(ticks))
        grouped = group(np.array([*map(int, batch.symbols)]), batch.counts)
        screen = Screen(IngestBatch([Record(batch, 0)], None), grouped, verdicts)
        self.update = screen.update(0, self.snapshot)
        return verdicts.tolist()

    def quotes(self):
        return read_quotes(bytes(self.snapshot.quotes))
