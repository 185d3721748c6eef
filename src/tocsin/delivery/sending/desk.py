"""The sender's work in SQL, many deliveries at a time: the last check, and the outcome."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from tocsin.delivery import limits, tickets
from tocsin.delivery.digest import Digest, DigestKeys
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
from tocsin.delivery.sending.reports import report
from tocsin.delivery.sending.timing import LEASE
from tocsin.delivery.store import channels, leases, preferences, suppressions
from tocsin.delivery.store.leases import Held, Settlement
from tocsin.storage.database import Database, Transaction
from tocsin.storage.meter import Count, Meter
from tocsin.times import Clock


class Subjects(NamedTuple):
    """What the last check asks of those whose messages these are."""

    # For each type of event: of which of these alerts people still want to hear it.
    still_wanted: Mapping[EventType, Callable[[Transaction, Collection[int]], Collection[int]]]
    # What is left in each of these digests at this time.
    read_digests: Callable[[Transaction, Sequence[DigestKeys], int], Sequence[Digest | None]]


class Outcome(NamedTuple):
    held: Held
    settlement: Settlement
    stops: tuple[Channel, Suppression] | None = None


class Desk:
    def __init__(self, database: Database, subjects: Subjects, meter: Meter, clock: Clock) -> None:
        self._meter = meter
        self._database = database
        self._subjects = subjects
        self._clock = clock

    def read(self, lease: str, keys: Sequence[DeliveryKey]) -> list[tuple[Held, Channel | None]]:
        with self._database.read() as tx:
            held = leases.read(tx, keys, lease)
            found = _channels_of(tx, (each.delivery for each in held))
        return [(each, found.get(each.delivery.channel_id or 0)) for each in held]

    def extend(self, held: Collection[tuple[int, int, str]]) -> None:
        with self._database.write() as tx:
            leases.extend(tx, held, self._clock() + LEASE)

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
        cut_off = sum(h.id in begun and h.delivery.status == Status.SENDING for h in held)
        self._meter.add(Count.UNKNOWN_SEND_OUTCOMES, cut_off)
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
        report(self._meter, [(outcome.held.delivery, outcome.settlement) for outcome in outcomes])

    def _check(self, tx: Transaction, due: list[Delivery], now: int) -> list[Message | Settlement]:
        found = _channels_of(tx, due)
        personal = [delivery for delivery in due if delivery.lane.kind.reaches_a_person]
        chosen = preferences.of_owners(tx, {delivery.key.owner_id for delivery in personal})
        wanted, digests = self._wanted_alerts(tx, personal), self._digests(tx, personal, now)

        def check(delivery: Delivery) -> Message | Settlement:
            channel, events = found.get(delivery.channel_id or 0), delivery.events
            if delivery.lane.kind.reaches_a_person:
                events = [event for event in events if event.alert_id in wanted]
            if not events:
                return Settlement(Status.SKIPPED, last_error="alert_stopped")
            if reason := _reason_to_skip(delivery, channel, now):
                return Settlement(Status.SKIPPED, last_error=reason)
            if delivery.digests and digests[delivery.key] is None:
                return Settlement(Status.SKIPPED, last_error="no_jobs_left")
            timezone = chosen[delivery.key.owner_id].timezone
            return Message(str(delivery.key), channel, events, timezone, digests.get(delivery.key))

        return [check(delivery) for delivery in due]

    def _wanted_alerts(self, tx: Transaction, due: list[Delivery]) -> set[int | None]:
        wanted: set[int | None] = {None}
        for kind, still_wanted in self._subjects.still_wanted.items():
            named = {e.alert_id for d in due for e in d.events if e.type == kind and e.alert_id}
            wanted.update(still_wanted(tx, named))
        return wanted

    def _digests(
        self, tx: Transaction, due: list[Delivery], now: int
    ) -> dict[DeliveryKey, Digest | None]:
        keys = {d.key: DigestKeys(d.key.owner_id, d.digests) for d in due if d.digests}
        found = self._subjects.read_digests(tx, list(keys.values()), now) if keys else ()
        return dict(zip(keys, found, strict=True))


def _channels_of(tx: Transaction, deliveries: Iterable[Delivery]) -> dict[int, Channel]:
    keys = {(d.key.owner_id, d.channel_id) for d in deliveries if d.channel_id is not None}
    return channels.with_ids(tx, keys) if keys else {}


def _reason_to_skip(delivery: Delivery, channel: Channel | None, now: int) -> str | None:
    if channel is None:
        return None if delivery.lane.kind == Kind.TOPIC else "channel_deleted"
    if channel.suppression is not None:
        return channel.suppression
    if delivery.events[0].type == EventType.SIGN_IN:
        return None if now < delivery.created_at + tickets.GOOD_FOR else "sign_in_expired"
    if delivery.events[0].type != EventType.CONFIRM:
        return None
    if channel.is_confirmed:
        return "already_confirmed"
    return None if limits.can_be_confirmed(channel, now) else "confirmation_expired"
