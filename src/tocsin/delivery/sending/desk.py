"""The sender's work in SQL, many deliveries at a time: the last check, and the outcome."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from tocsin.delivery import limits
from tocsin.delivery.records import (
    Channel,
    Delivery,
    DeliveryKey,
    EventType,
    Kind,
    Message,
    Status,
    Suppression,
)
from tocsin.delivery.sending.timing import LEASE
from tocsin.delivery.store import channels, leases, preferences, suppressions
from tocsin.delivery.store.leases import Held, Settlement
from tocsin.storage.database import Database, Transaction
from tocsin.times import Clock

# Which of these alerts their owners have neither deleted nor paused.
StillWanted = Callable[[Transaction, Collection[int]], Collection[int]]


class Outcome(NamedTuple):
    held: Held
    settlement: Settlement
    stops: tuple[Channel, Suppression] | None = None


class Desk:
    def __init__(self, database: Database, still_wanted: StillWanted, clock: Clock) -> None:
        self._database = database
        self._still_wanted = still_wanted
        self._clock = clock

    def read(self, lease: str, keys: Sequence[DeliveryKey]) -> list[tuple[Held, Channel | None]]:
        with self._database.read() as tx:
            held = leases.read(tx, keys, lease)
            found = _channels_of(tx, (each.delivery for each in held))
        return [(each, found.get(each.delivery.channel_id or 0)) for each in held]

    def begin(self, held: Sequence[Held]) -> list[Message | Settlement | None]:
        """For each: what to send now, or why not to, or None if its lease has passed to another."""
        now = self._clock()
        with self._database.write() as tx:
            checked = self._check(tx, [each.delivery for each in held], now)
            pairs = list(zip(held, checked, strict=True))
            begun = leases.begin(tx, [h for h, m in pairs if isinstance(m, Message)], now + LEASE)
            shortened = {
                h.delivery.key: m.events
                for h, m in pairs
                if isinstance(m, Message) and h.id in begun and m.events != h.delivery.events
            }
            leases.rewrite(tx, shortened)
        return [m if isinstance(m, Settlement) or h.id in begun else None for h, m in pairs]

    def settle(self, outcomes: Sequence[Outcome]) -> None:
        if not outcomes:
            return
        with self._database.write() as tx:
            leases.settle(tx, ((outcome.held, outcome.settlement) for outcome in outcomes))
            for channel, reason in filter(None, (outcome.stops for outcome in outcomes)):
                if reason == Suppression.GONE:
                    channels.mark_gone(tx, channel)
                else:
                    suppressions.add(tx, channel.address_key, reason, self._clock())

    def _check(self, tx: Transaction, due: list[Delivery], now: int) -> list[Message | Settlement]:
        found = _channels_of(tx, due)
        personal = [delivery for delivery in due if delivery.lane.kind.reaches_a_person]
        chosen = preferences.of_owners(tx, {delivery.key.owner_id for delivery in personal})
        alert_ids = {e.alert_id for d in personal for e in d.events if e.alert_id is not None}
        wanted = {None, *self._still_wanted(tx, alert_ids)}

        def check(delivery: Delivery) -> Message | Settlement:
            channel, events = found.get(delivery.channel_id or 0), delivery.events
            if delivery.lane.kind.reaches_a_person:
                events = [event for event in events if event.alert_id in wanted]
            if reason := _reason_to_skip(delivery, channel, now) if events else "alert_stopped":
                return Settlement(Status.SKIPPED, last_error=reason)
            return Message(
                str(delivery.key), channel, events, chosen[delivery.key.owner_id].timezone
            )

        return [check(delivery) for delivery in due]


def _channels_of(tx: Transaction, deliveries: Iterable[Delivery]) -> dict[int, Channel]:
    keys = {(d.key.owner_id, d.channel_id) for d in deliveries if d.channel_id is not None}
    return channels.with_ids(tx, keys) if keys else {}


def _reason_to_skip(delivery: Delivery, channel: Channel | None, now: int) -> str | None:
    if channel is None:
        return None if delivery.lane.kind == Kind.TOPIC else "channel_deleted"
    if channel.suppression is not None:
        return channel.suppression
    if delivery.events[0].type != EventType.CONFIRM:
        return None
    if channel.is_confirmed:
        return "already_confirmed"
    return None if limits.can_be_confirmed(channel, now) else "confirmation_expired"
