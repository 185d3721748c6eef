"""Turns ticks into new quotes, and into paths for the symbols that need one.

Nearly every symbol stays inside its quiet zone, where no alert can be affected. For the others
the lowest, highest and last price are not enough: at 251, the ticks 249 and 252 cross `above 250`,
and 252 and 249 don't. So the index is sent every change of price, in order.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tocsin.prices import ids, sequencing
from tocsin.prices.batch import Grouped, Ints, Mask
from tocsin.prices.index.commits import Path
from tocsin.prices.index.layout import BLOCK, BLOCK_STEPS, QUOTE, STEP, ZONE, Packed
from tocsin.prices.records import NO_SEQ, Quote
from tocsin.prices.verdicts import Verdict, Verdicts
from tocsin.times import EARLIEST


class Screened(NamedTuple):
    verdicts: Verdicts
    accepted: Grouped
    quotes: Packed  # the new one of each symbol that had a tick accepted, in `order`
    paths: Mapping[int, list[Path]]  # by partition

    def of(self, partition: int) -> tuple[Ints, Packed, list[Path]]:
        place = self.accepted.partitions.get(partition, slice(0))
        return self.accepted.slots[place], self.quotes[place], self.paths.get(partition, [])


class _Accepted(NamedTuple):
    ticks: Grouped
    # For each tick, its symbol's state after it.
    clock: Ints
    last_seq: Ints
    # For each symbol, its state before the batch.
    quotes: Packed
    zones: Packed


def screen(ticks: Grouped, known: Sequence[tuple[Packed, Packed]]) -> Screened:
    """`known` has the quotes and zones of these symbols, a partition at a time."""
    ranks = np.empty_like(ticks.order)
    ranks[ticks.order] = np.arange(len(ranks))
    quotes = np.frombuffer(b"".join(quotes.data for quotes, _ in known), QUOTE).take(ranks)
    zones = np.frombuffer(b"".join(zones.data for _, zones in known), ZONE).take(ranks)
    verdicts, accepted = _sequence(ticks, quotes, zones)
    paths = defaultdict(list)
    for symbol in np.flatnonzero(_leaves_zone(accepted)).tolist():
        symbol_id = int(accepted.ticks.symbol_ids[symbol])
        steps = _from_last_inside(_steps(accepted, symbol), *accepted.zones[symbol].item())
        paths[ids.partition_of(symbol_id)].append(Path(ids.slot_of(symbol_id), *_pack(steps)))
    return Screened(verdicts, accepted.ticks, _latest_quotes(accepted), paths)


def _sequence(ticks: Grouped, quotes: Packed, zones: Packed) -> tuple[Verdicts, _Accepted]:
    is_quoted = quotes["ticks"] > 0
    verdicts, clock, last_seq = sequencing.judge(
        ticks,
        np.where(is_quoted, quotes["clock"].astype(np.int64), EARLIEST),
        np.where(is_quoted, quotes["seq"], NO_SEQ),
    )
    if not verdicts.any():
        return verdicts, _Accepted(ticks, clock, last_seq, quotes, zones)
    counts = verdicts == Verdict.ACCEPTED
    left = ticks.where(counts)
    symbols = np.flatnonzero(np.logical_or.reduceat(counts, ticks.starts))
    return verdicts, _Accepted(
        left, clock[counts], last_seq[counts], quotes.take(symbols), zones.take(symbols)
    )


def _leaves_zone(accepted: _Accepted) -> Mask:
    ticks, zones = accepted.ticks, accepted.zones
    leaves: Mask = np.minimum.reduceat(ticks.price, ticks.starts) < zones["falling"]
    leaves |= np.maximum.reduceat(ticks.price, ticks.starts) > zones["rising"]
    leaves |= accepted.clock[ticks.lasts] >= zones["cooling"]
    leaves &= zones["rising"] != 0  # no level is 0, so this symbol has never had an alert
    return leaves


def _latest_quotes(accepted: _Accepted) -> Packed:
    ticks = accepted.ticks
    quotes = np.empty(len(ticks.counts), QUOTE)
    quotes["price"] = ticks.price[ticks.lasts]
    quotes["clock"] = accepted.clock[ticks.lasts]
    quotes["seq"] = accepted.last_seq[ticks.lasts]
    quotes["ticks"] = accepted.quotes["ticks"] + ticks.counts
    return quotes.take(ticks.order)


def _steps(accepted: _Accepted, symbol: int) -> Packed:
    """The old quote, the first tick, each change of price, and the last tick, for its clock."""
    ticks, before = accepted.ticks, Quote(*accepted.quotes[symbol].item())
    start, last = int(ticks.starts[symbol]), int(ticks.lasts[symbol])
    is_step = np.ones(last - start + 1, np.bool_)
    np.not_equal(ticks.price[start + 1 : last], ticks.price[start:last][:-1], out=is_step[1:-1])
    offsets = is_step.nonzero()[0]
    rows = offsets + start

    steps = np.empty(len(rows) + 1, STEP)
    steps[0] = (*before, before.clock)
    steps["price"][1:] = ticks.price[rows]
    steps["clock"][1:] = accepted.clock[rows]
    steps["seq"][1:] = accepted.last_seq[rows]
    steps["ticks"][1:] = offsets + (before.ticks + 1)
    steps["time"][1:] = ticks.time[rows]
    return steps


def _from_last_inside(steps: Packed, falling: float, rising: float, cooling: float) -> Packed:
    prices, clocks = steps["price"][1:], steps["clock"][1:]
    return steps[((prices < falling) | (prices > rising) | (clocks >= cooling)).argmax() :]


def _pack(steps: Packed) -> tuple[bytes, bytes]:
    """The steps, and the range of each block of them, by which the index skips the quiet ones."""
    prices = steps["price"][1:]
    block_starts = np.arange(0, len(prices), BLOCK_STEPS)
    blocks = np.empty(len(block_starts), BLOCK)
    blocks["low"] = np.minimum.reduceat(prices, block_starts)
    blocks["high"] = np.maximum.reduceat(prices, block_starts)
    return steps.tobytes(), blocks.tobytes()
