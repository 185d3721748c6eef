"""Decides which ticks count: drops duplicates and stale ticks, and keeps each symbol's clock.

`verdict_on` is the rule. Two routes reach its result without running Python for each tick,
and between them take all but the symbols whose feed has just restarted or jumped back.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from tocsin.prices.batch import Floats, Grouped, Ints
from tocsin.prices.records import NO_SEQ
from tocsin.prices.verdicts import Verdict, Verdicts, all_accepted
from tocsin.times import EARLIEST, HOUR

Column = TypeVar("Column", Ints, Floats)


class Judged(NamedTuple):
    """For each tick: its verdict, and its symbol's clock and last seq after it."""

    verdicts: Verdicts
    clock: Ints
    last_seq: Ints


def verdict_on(time: int, seq: int, clock: int, last_seq: int) -> Verdict:
    if seq == NO_SEQ and time < clock:
        return Verdict.OUT_OF_ORDER
    if seq != NO_SEQ and seq <= last_seq and time <= clock + HOUR:
        return Verdict.DUPLICATE
    return Verdict.TOO_OLD if time < clock - HOUR else Verdict.ACCEPTED


def judge(ticks: Grouped, clocks: Ints, last_seqs: Ints) -> Judged:
    """`clocks` and `last_seqs` are those of each symbol's quote before these ticks."""
    return _judge_in_order(ticks, clocks, last_seqs) or _judge_by_maxima(ticks, clocks, last_seqs)


def _judge_in_order(ticks: Grouped, clocks: Ints, last_seqs: Ints) -> Judged | None:
    """The usual batch, in which nothing goes backwards and so everything counts."""
    if (ticks.time < before(ticks, ticks.time, clocks)).any():
        return None
    if (ticks.seq > before(ticks, ticks.seq, last_seqs)).all():
        return Judged(all_accepted(len(ticks)), ticks.time, ticks.seq)
    if ticks.seq.max() == NO_SEQ:
        return Judged(all_accepted(len(ticks)), ticks.time, last_seqs.repeat(ticks.counts))
    return None


def _judge_by_maxima(ticks: Grouped, clocks: Ints, last_seqs: Ints) -> Judged:
    """A dropped tick is behind what was accepted, so running maxima can be taken over all ticks."""
    numbered = ticks.seq != NO_SEQ
    last_seq = _running_max(ticks, ticks.seq, last_seqs)
    repeated = numbered & (ticks.seq <= before(ticks, last_seq, last_seqs))
    clock = _running_max(ticks, np.where(repeated, EARLIEST, ticks.time), clocks)
    lead = ticks.time - before(ticks, clock, clocks)

    judged = Judged(all_accepted(len(ticks)), clock, last_seq)
    judged.verdicts[repeated] = Verdict.DUPLICATE
    judged.verdicts[~numbered & (lead < 0)] = Verdict.OUT_OF_ORDER

    # Two kinds of tick break that premise: a restart, and a high seq that is too old to count.
    is_odd = np.where(repeated, lead > HOUR, numbered & (lead < -HOUR))
    for symbol in np.flatnonzero(np.logical_or.reduceat(is_odd, ticks.starts)):
        own = slice(ticks.starts[symbol], ticks.lasts[symbol] + 1)
        rows = _judge_one_by_one(
            ticks.time[own], ticks.seq[own], int(clocks[symbol]), int(last_seqs[symbol])
        )
        judged.verdicts[own], judged.clock[own], judged.last_seq[own] = np.array(rows).T
    return judged


def _judge_one_by_one(
    times: Ints, seqs: Ints, clock: int, last_seq: int
) -> list[tuple[Verdict, int, int]]:
    rows = []
    for time, seq in zip(times.tolist(), seqs.tolist(), strict=True):
        verdict = verdict_on(time, seq, clock, last_seq)
        if verdict == Verdict.ACCEPTED:
            clock, last_seq = max(clock, time), last_seq if seq == NO_SEQ else seq
        rows.append((verdict, clock, last_seq))
    return rows


def before(ticks: Grouped, values: Column, initial: Column) -> Column:
    """For each tick, the value of its symbol's previous tick, or else the symbol's `initial`."""
    previous = np.empty_like(values)
    previous[1:] = values[:-1]
    previous[ticks.starts] = initial
    return previous


def _running_max(ticks: Grouped, values: Ints, initial: Ints) -> Ints:
    """For each tick, the greatest value of its symbol so far, `initial` included."""
    # Lifting each symbol above all before it lets one pass serve them all. Values are lifted as
    # they are where that can't overflow, and otherwise by their ranks.
    least, symbols = int(values.min()), len(ticks.counts)
    height = int(values.max()) - least + 1
    if height * symbols < 2**62:
        lift = (np.arange(symbols) * height - least).repeat(ticks.counts)
        greatest = np.maximum.accumulate(values + lift) - lift
    else:
        distinct, ranks = np.unique(values, return_inverse=True)
        lift = (np.arange(symbols) * len(distinct)).repeat(ticks.counts)
        greatest = distinct[np.maximum.accumulate(ranks + lift) - lift]
    return np.maximum(greatest, initial.repeat(ticks.counts))
