"""Copies people and price alerts straight into PostgreSQL, which is far quicker than the API."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any, NamedTuple

import psycopg2

from tests import servers
from tocsin.settings import Settings
from tocsin.storage.sql import owned
from tocsin.wiring.services import Services, open_services

SECRET = "a secret of enough length, for benchmarks"
POSTGRESQL = ("shared_buffers=2GB", "max_wal_size=8GB")

_ROWS_PER_COPY = 100_000
_NULL = r"\N"
_ALERTS = (
    "alerts (owner_id, alert_id, symbol_id, band_id, condition, target_price, type, cooldown_sec, "
    "version, fire_if_met, asset_type, status, phase, epoch, created_at, updated_at)"
)


class Ready(NamedTuple):
    """An alert that fires on the next tick to meet it."""

    symbol_id: int
    condition: str
    target_price: float
    cooldown_sec: int | None = None  # which makes it recurring


class Store:
    """For a migrated database with no users yet. A rebuild then brings the alerts to the index."""

    def __init__(
        self, database_url: str, owners: int, alerts_made: int = 0, channels_made: int = 0
    ) -> None:
        """Giving each owner's counts in advance saves rewriting the owners later."""
        self._url, self.owners, self.alerts = database_url, owners, 0
        counts = f"{alerts_made}\t{channels_made}"
        rows = (f"{o}\t{user_of(o)}\t{counts}\t0\n" for o in range(1, owners + 1))
        self._copy("owners (owner_id, user_id, alerts_made, channels_made, created_at)", rows)
        self.ask(f"SELECT setval('owners_owner_id_seq', {owners})")

    def alert_id(self, number: int) -> int:
        """Of the alert that was added as that number, from 0. The owners get one each in turn."""
        rounds, place = divmod(number, self.owners)
        return owned.id_for(place + 1, rounds + 1)

    def add_alerts(self, alerts: Iterable[Ready]) -> range:
        """Returns their numbers."""
        first = self.alerts
        self._copy(_ALERTS, map(self._line, alerts))
        return range(first, self.alerts)

    def add_webhooks(self, address: str) -> None:
        """One for each owner, at a path of their own under `address`."""
        self.ask(
            "INSERT INTO channels (owner_id, channel_id, kind, address, address_key, secret,"
            " is_confirmed, is_gone, created_at)"
            " SELECT owner_id, (owner_id::bigint << 32) + 1, 'webhook', %s || '/' || user_id,"
            " md5(user_id), 'whsec_' || md5(user_id), true, false, 0 FROM owners;"
            " UPDATE owners SET channels_made = 1 WHERE channels_made = 0",
            address,
        )

    def settle(self) -> None:
        """Call it after the last addition."""
        made = -(-self.alerts // self.owners)
        self.ask("UPDATE owners SET alerts_made = %s WHERE alerts_made < %s", made, made)
        self.ask("VACUUM ANALYZE")
        self.ask("CHECKPOINT")

    def bytes_of(self, table: str) -> float:
        """On disk, with its partitions and indexes."""
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree(%s)"
        return float(self.ask(query, table))

    def ask(self, statement: str, *values: object) -> Any:
        """Returns the first cell, if there is one."""
        with self.connected() as cursor:
            cursor.execute(statement, values or None)
            return cursor.description and cursor.fetchone()[0]

    @contextmanager
    def connected(self) -> Iterator[Any]:
        """A cursor on which each statement commits."""
        with closing(psycopg2.connect(self._url)) as connection:
            connection.autocommit = True
            yield connection.cursor()

    def _line(self, alert: Ready) -> str:
        symbol_id, condition, target, cooldown_sec = alert
        alert_id = self.alert_id(self.alerts)
        self.alerts += 1
        kind = f"one_shot\t{_NULL}" if cooldown_sec is None else f"recurring\t{cooldown_sec}"
        return (
            f"{owned.owner_of(alert_id)}\t{alert_id}\t{symbol_id}\t{symbol_id}\t{condition}\t"
            f"{target}\t{kind}\t1\tf\tstock\tarmed\tready\t0\t0\t0\n"
        )

    def _copy(self, table: str, lines: Iterator[str]) -> None:
        with self.connected() as cursor:
            while text := "".join(islice(lines, _ROWS_PER_COPY)):
                cursor.copy_expert(f"COPY {table} FROM STDIN", io.StringIO(text))


def user_of(owner_id: int) -> str:
    return f"user{owner_id}"


def quote_symbols(services: Services, names: Sequence[str], price: float) -> list[int]:
    """Makes them by a first tick, and returns their ids."""
    for first in range(0, len(names), 5000):
        services.intake.take_json([{"symbol": s, "price": price} for s in names[first:][:5000]])
    found = {s.symbol: s.symbol_id for s in services.symbols.register(dict.fromkeys(names))}
    return [found[name] for name in names]


@contextmanager
def open_tocsin() -> Iterator[tuple[Services, dict[str, str]]]:
    """An empty store on its own servers, and the variables that lead other processes to it."""
    with ExitStack() as stack:
        server = stack.enter_context(servers.postgresql_server(*POSTGRESQL))
        given = {
            "TOCSIN_DATA_DIR": stack.enter_context(tempfile.TemporaryDirectory()),
            "TOCSIN_DATABASE_URL": f"{server}postgres",
            "TOCSIN_REDIS_URL": stack.enter_context(servers.redis_server()),
            "TOCSIN_SECRET_KEY": SECRET,
            "TOCSIN_REQUEST_RATE": "0",
        }
        services = stack.enter_context(open_services(Settings.from_environment(given)))
        services.rebuilder.step()
        yield services, given
