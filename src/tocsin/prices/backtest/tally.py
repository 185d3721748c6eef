"""Counts what became of each tick of a backtest.

The engine reports that a tick is held as a jump, but not whether the next one confirms it. So that
is worked out again here.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from math import isfinite

import numpy as np

from tocsin.prices.backtest.plan import Plan
from tocsin.prices.files.batches import batches_of, first_ticks, ticks_in
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.ticks import Tick
from tocsin.prices.kernel.verdicts import Verdict
from tocsin.prices.rules.numbers import divided, is_further

_HELD = Verdict.PRICE_JUMP.reason


class Tally:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._holding: dict[str, Tick] = {}
        self.counted = 0
        self.confirmed = 0  # counted ticks that were held first
        self.skipped: Counter[str] = Counter()  # a held tick is here until it is confirmed
        self.first_times: dict[str, int] = {}  # by symbol

    def add(self, batch: TickBatch, reasons: Mapping[int, str]) -> TickBatch:
        """Returns the ticks that have now counted, which may include earlier batches' held ones.

        Each symbol's are in order.
        """
        self.skipped += Counter(reasons.values())
        is_taken, is_held = np.ones(len(batch), np.bool_), np.zeros(len(batch), np.bool_)
        is_taken[list(reasons)] = False
        is_held[[place for place, reason in reasons.items() if reason == _HELD]] = True
        if self._holding or is_held.any():
            jumping = set(batch.where(is_held).symbols)
            is_watched = batch.rows_of(lambda name: name in jumping or name in self._holding)
            rows = is_watched & (is_taken | is_held)
            settled = self._settled(ticks_in(batch.where(rows)), is_held[rows].tolist())
            counted = TickBatch.join([batch.where(is_taken & ~is_watched), *batches_of(settled)])
        else:
            counted = batch.where(is_taken)
        self.counted += len(counted)
        for tick in first_ticks(counted):
            self.first_times.setdefault(tick.symbol, tick.time)
        return counted

    def _settled(self, ticks: Iterable[Tick], are_held: Iterable[bool]) -> Iterator[Tick]:
        for tick, is_held in zip(ticks, are_held, strict=True):
            if (held := self._holding.pop(tick.symbol, None)) and self._confirms(tick, held):
                self.confirmed += 1
                self.skipped -= Counter([_HELD])
                yield held
            if is_held:
                self._holding[tick.symbol] = tick
            else:
                yield tick

    def _confirms(self, tick: Tick, held: Tick) -> bool:
        price = held.price
        for split in self._plan.splits.get(tick.symbol, ()):
            if held.time < split.effective_at <= tick.time:
                price = divided(price, split.ratio)
        most = self._plan.settings["max_jump_pct"]
        return isfinite(tick.price) and not is_further(tick.price, price, most)
