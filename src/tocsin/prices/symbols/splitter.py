"""Declares stock splits, and applies them.

After a 4-for-1 split a price of 1,000 becomes 250, which would fire every `below` alert in between.
So the targets, the quote and the history are divided before any later tick counts.

The symbol's partitions are paused meanwhile. SQL changes in one transaction, and the symbol's sets
are then loaded from it again. If the process dies in between, the partitions are still paused, and
are rebuilt.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

from tocsin.errors import Invalid, Unavailable
from tocsin.prices.alerts.relay import Relay
from tocsin.prices.index import ticks
from tocsin.prices.index.partition import Index
from tocsin.prices.index.retry import retry_refusals
from tocsin.prices.pausing import PartitionPauser, PausedPartitions
from tocsin.prices.recording.announcer import Announcer
from tocsin.prices.rules import split_adjustment
from tocsin.prices.rules.alert import Alert
from tocsin.prices.rules.numbers import divided
from tocsin.prices.rules.quote import Quote
from tocsin.prices.rules.splits import PendingSplit, Split
from tocsin.prices.store import alerts as alert_store
from tocsin.prices.store import bands, history, outbox_messages, quotes
from tocsin.prices.store import splits as store
from tocsin.prices.store import symbols as symbol_store
from tocsin.storage.sql import outbox
from tocsin.storage.sql.database import Database, Transaction
from tocsin.storage.sql.outbox import Key
from tocsin.storage.sql.paging import pages
from tocsin.times import SECOND, Clock

# Ticks wait for a split, so it can't wait long for a band that has missed some.
GIVES_UP_ON_A_BAND_AFTER = 3 * SECOND
_ALERTS_PER_PAGE = 1000

# Given the symbol's quote, returns the split and whether to apply it now.
_Plan = Callable[[Transaction, Quote], tuple[Split, bool]]


class Splitter:
    def __init__(
        self,
        database: Database,
        index: Index,
        pauser: PartitionPauser,
        relay: Relay,
        announcer: Announcer,
        clock: Clock,
    ) -> None:
        self._database = database
        self._index = index
        self._pauser = pauser
        self._relay = relay
        self._announcer = announcer
        self._clock = clock

    def declare(self, name: str, split_id: str, ratio: Fraction, effective_at: int | None) -> Split:
        """Applies the split if it is due. A future one is applied by its first tick's feeder."""
        with self._database.read() as tx:
            if (symbol := symbol_store.named(tx, [name]).get(name)) is None:
                raise Invalid("unknown_symbol", f"{name} is not a known symbol.", "symbol")
            symbol_id = symbol.symbol_id
            if known := store.get(tx, symbol_id, split_id):
                return known

        def plan(tx: Transaction, quote: Quote) -> tuple[Split, bool]:
            if known := store.get(tx, symbol_id, split_id):
                return known, False
            now = self._clock()
            present = max(now, quote.clock) if quote.ticks else now
            time = present + 1 if effective_at is None else effective_at
            split = Split(symbol_id, name, split_id, ratio, time, now)
            return split, effective_at is None or effective_at <= present

        return self._carry_out(symbol_id, plan, closes_instant=False)

    def apply(self, pending: PendingSplit, *, closes_instant: bool) -> None:
        """Applies a pending split, unless that has been done.

        With `closes_instant`, no more ticks count that have the latest one's time and no seq.
        """

        def plan(tx: Transaction, quote: Quote) -> tuple[Split, bool]:
            split = store.get(tx, pending.symbol_id, pending.split_id)
            assert split is not None
            return split, split.applied_at is None

        self._carry_out(pending.symbol_id, plan, closes_instant=closes_instant)

    def _carry_out(self, symbol_id: int, plan: _Plan, *, closes_instant: bool) -> Split:
        attempt = partial(self._attempt, symbol_id, plan, closes_instant=closes_instant)
        split, outbox_keys = retry_refusals(attempt, self._index.limits.timeout_sec)
        with suppress(Unavailable):  # the relay's loop applies them later
            for first in range(0, len(outbox_keys), _ALERTS_PER_PAGE):
                self._relay.apply(outbox_keys[first : first + _ALERTS_PER_PAGE])
        return split

    def _attempt(
        self, symbol_id: int, plan: _Plan, *, closes_instant: bool
    ) -> tuple[Split, list[Key]]:
        with self._pauser.paused_symbol(symbol_id) as paused:
            band_ids = paused.band_ids
            before = ticks.read_quote(self._index, symbol_id)

            def change(tx: Transaction) -> tuple[Split, Quote | None, list[Key]]:
                split, is_due = plan(tx, before)
                split = replace(split, applied_at=self._clock()) if is_due else split
                store.save(tx, split)
                if not is_due:
                    return split, None, []
                after = split_adjustment.quote_after(before, split)
                if closes_instant and after.ticks:
                    after = after._replace(clock=after.clock + 1, held_age=after.held_age + 1)
                return split, after, self._divide(tx, split, band_ids, before, after)

            split, after, outbox_keys = paused.transact(change)
            if after is not None:
                self._reload(paused, band_ids, after)
        return split, outbox_keys

    def _divide(
        self, tx: Transaction, split: Split, band_ids: list[int], before: Quote, after: Quote
    ) -> list[Key]:
        alert_ids, outbox_keys = store.lock_alerts(tx, split.symbol_id, band_ids), []
        for first in range(0, len(alert_ids), _ALERTS_PER_PAGE):
            page = alert_store.with_ids(tx, alert_ids[first : first + _ALERTS_PER_PAGE])
            changes = [
                (old, split_adjustment.alert_after(old, split, before, after)) for old in page
            ]
            outbox_keys += self._save(tx, split, [(old, new) for old, new in changes if new != old])
        if (hot := bands.lock(tx, split.symbol_id)) is not None and hot.edges:
            edges = [(divided(target, split.ratio), number) for target, number in hot.edges]
            bands.save(tx, replace(hot, edges=sorted(edges), is_settled=False))
        history.divide(tx, split.symbol_id, split.effective_at, split.ratio)
        if after.ticks:
            quotes.overwrite(tx, band_ids, after)
        return outbox_keys

    def _save(
        self, tx: Transaction, split: Split, changes: Sequence[tuple[Alert, Alert]]
    ) -> list[Key]:
        """An alert that is still in the outbox has its old target there, so it is sent anew."""
        now, alerts = self._clock(), {new.alert_id: new for _, new in changes}
        unplaced = (old for old, _ in changes if old.status.active and old.phase is None)
        messages: list[outbox.Message] = []
        for waiting in outbox.read(tx, [outbox_messages.place(old).key for old in unplaced]):
            placement = outbox_messages.read_placement(waiting.message)
            old = alerts[placement.alert_id]
            new = alerts[placement.alert_id] = replace(old, version=old.version + 1)
            messages += (outbox_messages.remove(old), outbox_messages.place(new, placement.phase))
        alert_store.update_many(tx, alerts.values(), ["target_price", "phase", "version"])
        outbox.add(tx, messages, now)
        adjusted = [
            (old, new) for old, new in changes if old.status.active and old.rule != new.rule
        ]
        self._announcer.adjusted(tx, adjusted, split, now)
        return [message.key for message in messages]

    def _reload(self, paused: PausedPartitions, band_ids: list[int], quote: Quote) -> None:
        for band_id in band_ids:
            pause = paused.of(band_id)
            if quote.ticks:
                pause.set_quote(band_id, quote, {})
            pause.clear(band_id)
            of_band = partial(alert_store.page_of_band, band_id=band_id)
            for rows in pages(self._database, of_band, _ALERTS_PER_PAGE):
                pause.load_rows(rows)
