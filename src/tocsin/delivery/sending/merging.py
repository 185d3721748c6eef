"""Makes one message of what is due together on one channel."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from tocsin.delivery.records import Delivery, DeliveryKey, Event

EVENTS_PER_MESSAGE = 200


class Plan(NamedTuple):
    kept: list[DeliveryKey]
    grown: dict[DeliveryKey, list[Event]]  # those of the kept that take in others' events
    absorbed: list[DeliveryKey]


def plan(due: Iterable[Delivery]) -> Plan:
    """One that has been attempted is left alone: its id may already stand for what it said."""
    made = Plan([], {}, [])
    filling: dict[int | None, tuple[DeliveryKey, list[Event]]] = {}
    for delivery in sorted(due, key=attrgetter("created_at", "key")):
        if delivery.attempts:
            made.kept.append(delivery.key)
            continue
        key, events = filling.get(delivery.channel_id, (None, []))
        if key is not None and len(events) + len(delivery.events) <= EVENTS_PER_MESSAGE:
            events += delivery.events
            made.grown[key] = events
            made.absorbed.append(delivery.key)
        else:
            filling[delivery.channel_id] = (delivery.key, list(delivery.events))
            made.kept.append(delivery.key)
    return made
