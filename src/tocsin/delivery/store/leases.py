"""How deliveries move from due to done.

A delivery is owed for as long as it has a `due_at`. Leasing it puts that time off, and only the
holder of its latest lease can begin or settle it. So whatever is lost on the way comes due again.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from tocsin.delivery.records import Delivery, DeliveryKey, Event, Lane, Priority, Status
from tocsin.delivery.store.deliveries import ALL, IN_QUIET_HOURS, KEY, events_text, from_row
from tocsin.storage import bulk, locks
from tocsin.storage.database import Transaction
from tocsin.storage.schema import deliveries

_LEASED = [*KEY, deliveries.c.lease]


class Held(NamedTuple):
    """A delivery, and the lease under which a task was given it."""

    delivery: Delivery
    lease: str

    @property
    def id(self) -> tuple[int, int, str]:
        return (*self.delivery.key, self.lease)


class Settlement(NamedTuple):
    """What a lease's holder leaves in the row."""

    status: Status
    due_at: int | None = None
    last_error: str | None = None
    sent_at: int | None = None
    unknown_outcomes: int = 0  # how many more
    priority: Priority | None = None  # None keeps it


def _is_due(lane: Lane, now: int) -> sa.ColumnElement[bool]:
    in_lane = (deliveries.c.kind == lane.kind) & (deliveries.c.priority == lane.priority)
    return in_lane & (deliveries.c.due_at <= now)


def lanes_due(tx: Transaction, lanes: Collection[Lane], now: int) -> list[Lane]:
    # The earliest, and not just any: that keeps the planner to the index.
    earliest = (
        sa.select(sa.func.min(deliveries.c.due_at)).where(_is_due(lane, now)).scalar_subquery()
        for lane in lanes
    )
    found = tx.execute(sa.select(*earliest)).one()
    return [lane for lane, due_at in zip(lanes, found, strict=True) if due_at is not None]


def lock_due(tx: Transaction, lane: Lane, now: int, limit: int) -> list[Delivery]:
    """Nothing, if a peer is at this lane: two would split a person's fires between them."""
    if not locks.hold_if_free(tx, f"lane {lane.kind} {lane.priority}"):
        return []
    query = ALL.where(_is_due(lane, now)).order_by(deliveries.c.due_at).limit(limit)
    return [from_row(row) for row in tx.execute(query.with_for_update(skip_locked=True))]


def lock_due_beside(
    tx: Transaction, lane: Lane, now: int, others: Collection[Delivery], limit: int
) -> list[Delivery]:
    """What else is due on the channels of `others`, and has never been attempted."""
    channels = {(delivery.key.owner_id, delivery.channel_id) for delivery in others}
    query = (
        ALL.where(bulk.among(tx, [deliveries.c.owner_id, deliveries.c.channel_id], channels))
        .where(_is_due(lane, now), deliveries.c.attempts == 0)
        .order_by(deliveries.c.owner_id, deliveries.c.created_at)
        .limit(limit)
    )
    known = {delivery.key for delivery in others}
    found = map(from_row, tx.execute(query.with_for_update(skip_locked=True)))
    return [delivery for delivery in found if delivery.key not in known]


def defer(tx: Transaction, until: Mapping[DeliveryKey, int]) -> None:
    if until:
        columns = [*KEY, *deliveries.c["due_at", "lease", "last_error"]]
        bulk.update(tx, columns, ((*key, at, None, IN_QUIET_HOURS) for key, at in until.items()))


def rewrite(tx: Transaction, events: Mapping[DeliveryKey, list[Event]]) -> None:
    if events:
        rows = ((*key, events_text(each)) for key, each in events.items())
        bulk.update(tx, [*KEY, deliveries.c.events], rows)


def delete(tx: Transaction, keys: Collection[DeliveryKey]) -> None:
    if keys:
        tx.execute(sa.delete(deliveries).where(bulk.among(tx, KEY, keys)))


def grant(tx: Transaction, keys: Iterable[DeliveryKey], lease: str, until: int) -> None:
    leased = sa.update(deliveries).where(bulk.among(tx, KEY, keys))
    tx.execute(leased.values(lease=lease, due_at=until))


def read(tx: Transaction, keys: Iterable[DeliveryKey], lease: str) -> list[Held]:
    query = ALL.where(bulk.among(tx, KEY, keys), deliveries.c.lease == lease)
    return [
        Held(from_row(row), lease) for row in tx.execute(query.order_by(deliveries.c.created_at))
    ]


def begin(tx: Transaction, held: Collection[Held], until: int) -> set[tuple[int, int, str]]:
    """Notes an attempt on those still held, and returns their ids.

    One that is `sending` already was cut off in its last attempt, whose outcome is unknown.
    """
    was_cut_off = sa.case((deliveries.c.status == Status.SENDING, 1), else_=0)
    begun = (
        sa.update(deliveries)
        .where(bulk.among(tx, _LEASED, (each.id for each in held)))
        .values(
            status=Status.SENDING,
            due_at=until,
            attempts=deliveries.c.attempts + 1,
            unknown_outcomes=deliveries.c.unknown_outcomes + was_cut_off,
        )
    )
    return set(tx.execute(begun.returning(*_LEASED)))


def settle(tx: Transaction, ends: Iterable[tuple[Held, Settlement]]) -> None:
    """Gives up each lease. A holder who has lost it changes nothing, unless it sent the message."""
    columns = [*_LEASED, *deliveries.c[*Settlement._fields]]
    given = bulk.values(tx, columns, ((*h.id, *end) for h, end in ends))
    tx.execute(
        sa.update(deliveries)
        .where(*(column == given.c[column.name] for column in KEY))
        .where((deliveries.c.lease == given.c.lease) | (given.c.status == Status.SENT))
        .values(
            {name: given.c[name] for name in ("status", "due_at", "last_error", "sent_at")}
            | {
                "lease": None,
                "unknown_outcomes": deliveries.c.unknown_outcomes + given.c.unknown_outcomes,
                "priority": sa.func.coalesce(given.c.priority, deliveries.c.priority),
            }
        )
    )
