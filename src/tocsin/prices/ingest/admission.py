"""Rejects the ticks that are timed in the future, or that their symbols' settings don't allow.

Only a price that isn't positive or a stated currency calls for the settings, so a batch with
neither costs two comparisons.
"""

from typing import NamedTuple

import numpy as np

from tocsin.prices.ingest.directory import Directory, Resolved
from tocsin.prices.kernel.batch import Ints, Mask, TickBatch, starts_of
from tocsin.prices.kernel.grouping import Grouped
from tocsin.prices.kernel.ingest_batch import IngestBatch
from tocsin.prices.kernel.ticks import SOLD_OUT
from tocsin.prices.kernel.verdicts import Verdict, Verdicts


class Admitted(NamedTuple):
    resolved: Resolved
    grouped: Grouped
    rejections: Verdicts  # for each tick. Those that may go on are accepted so far.


def reject_disallowed(batch: IngestBatch, resolved: Resolved, directory: Directory) -> Verdicts:
    """A verdict for each tick. A symbol with no currency adopts the first that a tick states."""
    ticks, verdicts = batch.ticks, batch.reject_future()
    if ticks.price.min() <= 0:
        rows = _non_positive(ticks, verdicts == Verdict.ACCEPTED, resolved, directory)
        verdicts[rows] = Verdict.NON_POSITIVE_PRICE
    if ticks.currencies:
        mask = _in_other_currencies(ticks, verdicts == Verdict.ACCEPTED, resolved, directory)
        verdicts[mask] = Verdict.CURRENCY_MISMATCH
    return verdicts


def _non_positive(ticks: TickBatch, among: Mask, resolved: Resolved, directory: Directory) -> Ints:
    rows = np.flatnonzero((ticks.price <= 0) & (ticks.price != SOLD_OUT) & among)
    symbol_ids = resolved.symbol_ids.repeat(ticks.counts)[rows]
    settings = directory.settings(np.unique(symbol_ids).tolist())
    allowing = [symbol_id for symbol_id, s in settings.items() if s.allow_non_positive]
    return rows[~np.isin(symbol_ids, allowing)]


def _in_other_currencies(
    ticks: TickBatch, among: Mask, resolved: Resolved, directory: Directory
) -> Mask:
    runs = np.flatnonzero(np.logical_or.reduceat(among, starts_of(ticks.counts))).tolist()
    stated = [
        (run, symbol_id, currency)
        for run, symbol_id in zip(runs, resolved.symbol_ids[runs].tolist(), strict=True)
        if (currency := ticks.currencies[run]) is not None
    ]
    settings = directory.settings({symbol_id for _, symbol_id, _ in stated})

    first_given = {
        ticks.symbols[run]: currency
        for run, symbol_id, currency in reversed(stated)
        if settings[symbol_id].currency is None
    }
    if first_given:
        settings |= directory.adopt_currencies(first_given, resolved)

    differs = np.zeros(len(ticks.counts), np.bool_)
    differs[[run for run, symbol, given in stated if given != settings[symbol].currency]] = True
    return differs.repeat(ticks.counts) & among
