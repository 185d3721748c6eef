"""Turns one partition's ticks into a commit: new quotes, and paths for the symbols that need one.

Nearly every symbol stays inside its quiet zone, where no alert can be affected. For the others
the lowest, highest and last price are not enough: at 251, the ticks 249 and 252 cross `above 250`,
and 252 and 249 don't. So the index is sent every change of price, in order.
"""

from typing import NamedTuple

import numpy as np

from tocsin.prices import sequencing
from tocsin.prices.batch import Grouped, Ints, Mask
from tocsin.prices.index.layout import BLOCK, BLOCK_STEPS, QUOTE, STEP, Packed
from tocsin.prices.index.ticks import Path, Snapshot
from tocsin.prices.records import NO_SEQ
from tocsin.prices.verdicts import Verdict, Verdicts
from tocsin.times import EARLIEST


class Screened(NamedTuple):
    verdicts: Verdicts
    slots: Ints  # the symbols that had a tick accepted
    quotes: Packed  # their new quotes
    paths: list[Path]


class _Accepted(NamedTuple):
    ticks: Grouped
    clock: Ints
    last_seq: Ints
    before: Packed  # each symbol's quote before the batch


def screen(ticks: Grouped, snapshot: Snapshot) -> Screened:
    verdicts, accepted = _sequence(ticks, snapshot)
    slots = accepted.ticks.slots
    leaving = np.flatnonzero(_leaves_zone(accepted, snapshot.zones_of(slots)))
    paths = [_path(accepted, symbol) for symbol in leaving.tolist()]
    return Screened(verdicts, slots, _latest_quotes(accepted), paths)


def _sequence(ticks: Grouped, snapshot: Snapshot) -> tuple[Verdicts, _Accepted]:
    before = snapshot.quotes_of(ticks.slots)
    is_quoted = before["ticks"] > 0
    verdicts, clock, last_seq = sequencing.judge(
        ticks,
        np.where(is_quoted, before["clock"].astype(np.int64), EARLIEST),
        np.where(is_quoted, before["seq"], NO_SEQ),
    )
    if verdicts.any():
        counts = verdicts == Verdict.ACCEPTED
        ticks, clock, last_seq = ticks.where(counts), clock[counts], last_seq[counts]
        before = snapshot.quotes_of(ticks.slots)
    return verdicts, _Accepted(ticks, clock, last_seq, before)


def _leaves_zone(accepted: _Accepted, zones: Packed) -> Mask:
    ticks = accepted.ticks
    leaves: Mask = np.minimum.reduceat(ticks.price, ticks.starts) < zones["falling"]
    leaves |= np.maximum.reduceat(ticks.price, ticks.starts) > zones["rising"]
    leaves |= accepted.clock[ticks.lasts] >= zones["cooling"]
    leaves &= zones["rising"] != 0  # no level is 0, so this symbol has never had an alert
    return leaves


def _latest_quotes(accepted: _Accepted) -> Packed:
    ticks = accepted.ticks
    quotes = np.empty(len(ticks.slots), QUOTE)
    quotes["price"] = ticks.price[ticks.lasts]
    quotes["clock"] = accepted.clock[ticks.lasts]
    quotes["seq"] = accepted.last_seq[ticks.lasts]
    quotes["ticks"] = accepted.before["ticks"] + ticks.counts
    return quotes


def _path(accepted: _Accepted, symbol: int) -> Path:
    """A symbol's first tick, each change of price, and its last tick, which moves the clock."""
    ticks, before = accepted.ticks, accepted.before[symbol]
    start, last = int(ticks.starts[symbol]), int(ticks.lasts[symbol])
    is_step = np.ones(last - start + 1, np.bool_)
    np.not_equal(ticks.price[start + 1 : last], ticks.price[start:last][:-1], out=is_step[1:-1])
    offsets = is_step.nonzero()[0]
    rows = offsets + start

    steps = np.empty(len(rows) + 1, STEP)
    steps[0] = (*before.item(), before["clock"])
    steps["price"][1:] = prices = ticks.price[rows]
    steps["clock"][1:] = accepted.clock[rows]
    steps["seq"][1:] = accepted.last_seq[rows]
    steps["ticks"][1:] = offsets + (before["ticks"] + 1)
    steps["time"][1:] = ticks.time[rows]

    block_starts = np.arange(0, len(rows), BLOCK_STEPS)
    blocks = np.empty(len(block_starts), BLOCK)
    blocks["low"] = np.minimum.reduceat(prices, block_starts)
    blocks["high"] = np.maximum.reduceat(prices, block_starts)
    return Path(int(ticks.slots[symbol]), steps.tobytes(), blocks.tobytes())
