"""Decides which ticks count: drops duplicates and stale ticks, and keeps each symbol's clock.

Feeds repeat themselves. Say AAPL went 249, 251, 249, and a feed that reconnects sends the 251
again. Taken as news, it would be a second crossing of 250.

So each symbol has a clock, the greatest tick time that it has accepted, and its last `seq`:

- A tick with a `seq` is a duplicate unless that is higher than the last. It may be timed before the
  clock, as a trade that is reported late is, but is too old if that is by over an hour.
- A tick with no `seq` is out of order if it is timed before the clock. An equal time counts.
- A feed may restart its numbering. So a low `seq` is accepted once over an hour of tick time has
  passed with no numbered tick accepted.
"""

import cython

from tocsin import times
from tocsin.prices.kernel.verdicts import Verdict
from tocsin.prices.rules import quote

if not cython.compiled:
    from tocsin.prices.kernel.c_types import i64

_SECOND = cython.declare(i64, times.SECOND)
_MINUTE = cython.declare(i64, times.MINUTE)
_HOUR = cython.declare(i64, times.HOUR)
_NO_SEQ = cython.declare(i64, quote.NO_SEQ)
_OLDEST_SEQ_SEC = cython.declare(i64, quote.OLDEST_SEQ_SEC)
_LONGEST_RETRY = cython.declare(i64, 1_000_000)  # in ticks of one symbol

_ACCEPTED = cython.declare(i64, Verdict.ACCEPTED.value)
_DUPLICATE = cython.declare(i64, Verdict.DUPLICATE.value)
_OUT_OF_ORDER = cython.declare(i64, Verdict.OUT_OF_ORDER.value)
_TOO_OLD = cython.declare(i64, Verdict.TOO_OLD.value)


class Sequencer:
    """How far one symbol's ticks have come."""

    def __init__(self, clock: i64 = times.EARLIEST, last_seq: i64 = quote.NO_SEQ) -> None:
        self.start_from(clock, last_seq, 0)

    def start_from(self, clock: i64, last_seq: i64, seq_age: i64) -> None:
        self.clock = clock
        self.last_seq = last_seq
        self.numbered_at = clock - seq_age * _SECOND  # the clock, after the last tick with a seq

    def verdict_on(self, time: i64, seq: i64) -> i64:
        """The value of a `Verdict`, which is 0 for a tick that counts."""
        if seq == _NO_SEQ and time < self.clock:
            return _OUT_OF_ORDER
        if seq != _NO_SEQ and seq <= self.last_seq:
            unnumbered_sec = max(time, self.clock) // _SECOND - self.numbered_at // _SECOND
            has_restarted = time > self.clock + _HOUR or unnumbered_sec > _HOUR // _SECOND
            if not has_restarted:
                return _DUPLICATE
        return _TOO_OLD if time < self.clock - _HOUR else _ACCEPTED

    def accept(self, time: i64, seq: i64) -> None:
        self.clock = max(self.clock, time)
        if seq != _NO_SEQ:
            self.last_seq, self.numbered_at = seq, self.clock

    def seq_age(self) -> i64:
        """In whole seconds of the clock, since a tick last had a seq."""
        if self.last_seq == _NO_SEQ or self.numbered_at == self.clock:
            return 0
        return min(self.clock // _SECOND - self.numbered_at // _SECOND, _OLDEST_SEQ_SEC)

    def looks_new(self, time: i64, seq: i64) -> bool:
        """Whether a tick that was dropped as a duplicate suggests that its feed is stuck.

        A true duplicate is timed before the clock, or is a retry: recent, and near the last seq.
        """
        if self.last_seq - seq > _LONGEST_RETRY:
            return time >= self.clock
        return time > self.clock + _MINUTE and seq < self.last_seq
