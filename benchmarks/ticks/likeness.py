"""Requires that a small workload, loaded in bulk, gives the index that a rebuild from SQL does."""

from typing import Any

from benchmarks.report import progress
from benchmarks.ticks.engine import open_engine, open_on
from benchmarks.ticks.loading import alert_id_of
from benchmarks.ticks.workload import PARTITIONS, Workload, generate
from tests import servers
from tocsin.prices.index import layout
from tocsin.prices.rules.rule import DEFAULT_COOLDOWN_SEC
from tocsin.storage.schema import alerts
from tocsin.storage.sql import owned
from tocsin.wiring.services import Services

# These keys say how an index came to be, and not what it holds.
_PAST = {"mark", "lease", "tokens", "stream", "positions"}


def check(symbols: int = 3000, alert_count: int = 20_000) -> None:
    progress("Comparing a bulk load with a rebuild")
    workload = generate(1, symbols, alert_count)
    with servers.redis_server() as url, open_engine(url, workload) as engine:
        loaded = _contents(engine.services)
    with servers.redis_server() as url, open_on(url) as services:
        _rebuild(services, workload)
        rebuilt = _contents(services)
    if unlike := [key for key in loaded | rebuilt if loaded.get(key) != rebuilt.get(key)]:
        raise AssertionError(f"A rebuild differs in {len(unlike)} keys, such as {unlike[:5]}")


def _rebuild(services: Services, workload: Workload) -> None:
    services.rebuilder.step()
    symbols = services.symbols.register(dict.fromkeys(workload.names))
    for ticks in workload.opening_ticks():
        services.intake.take(ticks, 60)
    same = {"version": 1, "fire_if_met": False, "asset_type": "stock", "status": "armed"}
    same |= {"phase": "ready", "epoch": 0, "created_at": 0, "updated_at": 0}
    book = zip(*(column.tolist() for column in workload.book), strict=True)
    rows = [
        {
            "owner_id": owned.owner_of(alert_id_of(row)),
            "alert_id": alert_id_of(row),
            "symbol_id": symbols[symbol].symbol_id,
            "band_id": symbols[symbol].symbol_id,
            "condition": "above" if is_above else "below",
            "target_price": target,
            "type": "recurring" if recurs else "one_shot",
            "cooldown_sec": DEFAULT_COOLDOWN_SEC if recurs else None,
            **same,
        }
        for row, (symbol, is_above, target, recurs) in enumerate(book)
    ]
    with services.database.one_try() as tx:
        tx.execute(alerts.insert(), rows)
    services.rebuilder.rebuild_all(range(PARTITIONS))


def _contents(services: Services) -> dict[str, Any]:
    """Each key's encoding, which decides its memory, and its value."""
    client, found = services.redis.client, {}
    readers = {
        b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
        b"hash": client.hgetall,
        b"string": client.get,
    }
    for number in range(PARTITIONS):
        prefix = layout.key_prefix(number)
        for key in map(bytes.decode, client.keys(f"{prefix}*")):
            if key.removeprefix(prefix) not in _PAST:
                found[key] = client.object("encoding", key), readers[client.type(key)](key)
    return found
