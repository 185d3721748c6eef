"""Hands fires over to delivery, inside the transaction that records them."""

from collections.abc import Mapping, Sequence

from tocsin.delivery.owing import Notice, Routes
from tocsin.delivery.records import Event, EventType, Priority
from tocsin.prices.records import Fire, Symbol
from tocsin.prices.schemas import FireSchema
from tocsin.prices.store import symbols as symbol_store
from tocsin.prices.store.progress import Progress
from tocsin.storage import owned
from tocsin.storage.database import Transaction

_schema = FireSchema()


class Announcer:
    def __init__(self, *, has_topic: bool) -> None:
        self._has_topic = has_topic

    def announce(
        self,
        tx: Transaction,
        fires: Sequence[Fire],
        alerts: Mapping[int, Progress],
        now: int,
        priority: Priority,
    ) -> None:
        if not fires:
            return
        routes = Routes(tx, {owned.owner_of(f.alert_id) for f in fires}, has_topic=self._has_topic)
        if heard := [fire for fire in fires if routes.lead_anywhere(owned.owner_of(fire.alert_id))]:
            symbols = symbol_store.named(tx, {fire.symbol for fire in heard})
            notices = [_notice(f, symbols[f.symbol], alerts[f.alert_id]) for f in heard]
            routes.owe(tx, notices, now, priority)


def _notice(fire: Fire, symbol: Symbol, alert: Progress) -> Notice:
    data = _schema.dump(fire)
    event = Event(EventType.FIRED, data["fired_at"], data, fire.alert_id, symbol.title, symbol.url)
    return Notice(owned.owner_of(fire.alert_id), event, alert.channel_ids)
