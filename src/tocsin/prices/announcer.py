"""Hands fires over to delivery, inside the transaction that records them."""

from collections.abc import Sequence
from functools import lru_cache

from tocsin.delivery.owing import Notice, Routes
from tocsin.delivery.records import Event, EventType, Priority
from tocsin.prices.numbers import format_price
from tocsin.prices.records import Symbol
from tocsin.prices.store import symbols as symbol_store
from tocsin.prices.store.firing import Told
from tocsin.storage.database import Transaction
from tocsin.storage.owned import owner_of
from tocsin.times import format_time

# A burst's fires share these.
_price_text, _time_text = lru_cache(64)(format_price), lru_cache(64)(format_time)


class Announcer:
    def __init__(self, *, has_topic: bool) -> None:
        self.has_topic = has_topic

    def announce(self, tx: Transaction, told: Sequence[Told], now: int, priority: Priority) -> None:
        if not told:
            return
        routes = Routes(tx, {owner_of(t.fire.alert_id) for t in told}, has_topic=self.has_topic)
        if heard := [each for each in told if routes.lead_anywhere(owner_of(each.fire.alert_id))]:
            symbols = symbol_store.named(tx, {each.fire.symbol for each in heard})
            routes.owe(tx, [_notice(t, symbols[t.fire.symbol]) for t in heard], now, priority)


def _notice(told: Told, symbol: Symbol) -> Notice:
    """The data is what `FireSchema` gives, which is too slow for a burst."""
    fire, fired_at = told.fire, _time_text(told.fire.fired_at)
    data = {
        "fire_id": fire.fire_id,
        "alert_id": str(fire.alert_id),
        "user_id": fire.user_id,
        "symbol": fire.symbol,
        "condition": str(fire.condition),
        "target_price": _price_text(fire.target_price),
        "crossed_price": _price_text(fire.crossed_price),
        "currency": fire.currency,
        "note": fire.note,
        "fired_at": fired_at,
    }
    event = Event(EventType.FIRED, fired_at, data, fire.alert_id, symbol.title, symbol.url)
    return Notice(owner_of(fire.alert_id), event, told.channel_ids)
