"""Puts the market into SQL and the index, and checks what the run has left in SQL."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from benchmarks.pipeline.market import Market
from benchmarks.scale.store import Ready, Store
from benchmarks.ticks.workload import PARTITIONS
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.rules.rule import DEFAULT_COOLDOWN_SEC
from tocsin.prices.rules.symbol import Symbol
from tocsin.prices.store import symbols as symbol_store
from tocsin.prices.symbols.history import Range
from tocsin.times import MINUTE, parse_time
from tocsin.wiring.services import Services

_ALERTS_PER_OWNER = 5
_HISTORIES_READ = 200

Fire = tuple[int, float, int]  # an alert's id, and the price and time of the tick that met it


def fill(services: Services, market: Market, hook: str) -> Store:
    """Each owner has a webhook. The alerts reach the index by a rebuild."""
    book = market.book
    opening = [market.opening_ticks(number) for number in range(PARTITIONS)]
    services.intake.take(TickBatch.join(opening), 600)
    symbol_ids = np.array([each.symbol_id for each in _stored(services, market)])[book.symbol]

    owners = len(book.target) // _ALERTS_PER_OWNER
    store = Store(str(services.settings.database_url), owners, _ALERTS_PER_OWNER, channels_made=1)
    columns = (each.tolist() for each in (symbol_ids, *book[1:]))
    with ThreadPoolExecutor() as pool:
        channels = pool.submit(store.add_webhooks, hook)
        store.add_alerts(
            Ready(
                symbol,
                "above" if is_above else "below",
                target,
                DEFAULT_COOLDOWN_SEC if recurs else None,
            )
            for symbol, is_above, target, recurs in zip(*columns, strict=True)
        )
        channels.result()
        store.settle()
        # One reads SQL while Redis takes the other's page.
        halves = (range(first, PARTITIONS, 2) for first in range(2))
        list(pool.map(services.rebuilder.rebuild_all, halves))
    return store


def _stored(services: Services, market: Market) -> list[Symbol]:
    """The symbols as SQL has them."""
    with services.database.read() as tx:
        found = symbol_store.named(tx, market.names)
    return [found[name] for name in market.names]


def check_fires(market: Market, store: Store, webhooks: Iterable[dict[str, Any]]) -> None:
    """SQL and the receiver must each have every fire once, with its tick's price and time."""
    expected = [(store.alert_id(row), *tick) for row, tick in market.fires.items()]
    with store.connected() as cursor:
        cursor.execute("SELECT alert_id, crossed_price, fired_at FROM fires")
        require_same("SQL", cursor.fetchall(), expected)
    received = [
        (int(fire["alert_id"]), float(fire["crossed_price"]), parse_time(fire["fired_at"]))
        for fire in webhooks
    ]
    require_same("The receiver", received, expected)


def require_same(holder: str, found: Sequence[Fire], expected: Sequence[Fire]) -> None:
    missing, wrong = len({*expected} - {*found}), len({*found} - {*expected})
    doubled = len(found) - len({*found})
    if missing or wrong or doubled:
        raise AssertionError(
            f"{holder} should have {len(expected):,} fires. "
            f"Missing: {missing:,}. Wrong: {wrong:,}. Doubled: {doubled:,}."
        )


def is_checkpointed(services: Services, market: Market) -> bool:
    """Whether SQL has the price and time of every symbol's last tick."""
    stored = [(each.last_price, each.last_tick_at) for each in _stored(services, market)]
    return stored == list(zip((market.cents / 100).tolist(), market.clock.tolist(), strict=True))


def minutes_of_history(services: Services, market: Market) -> int:
    """The fewest minutes of the run that are in a busy symbol's history.

    A series ends with the latest quote whether or not that is in the history, so the last point is
    not counted.
    """
    minutes = []
    for number, name in enumerate(market.names[:_HISTORIES_READ]):
        points = services.history.series(services.symbols.get(name), Range.HOUR).points
        low, high = market.low[number] / 100, market.high[number] / 100
        if not all(low <= point.low <= point.close <= point.high <= high for point in points):
            raise AssertionError(f"The history of {name} has a price at which it never traded")
        minutes.append(len({p.time // MINUTE for p in points[:-1] if p.time >= market.origin}))
    return min(minutes)
