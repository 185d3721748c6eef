"""Transactions on PostgreSQL or SQLite, with outages reported as `Unavailable`."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import msgspec
import sqlalchemy as sa

from tocsin.errors import Misconfigured, Unavailable
from tocsin.storage.fuse import Fuse
from tocsin.storage.watchdog import Watchdog

Transaction = sa.Connection

PING_PATIENCE_SEC = 2.0

_OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise Misconfigured("bad_setting", "It is not a URL.", "TOCSIN_DATABASE_URL") from None
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        if self.is_sqlite and (parsed.host or parsed.database in (None, "", ":memory:")):
            detail = "SQLite needs a file, as in sqlite:////var/lib/tocsin.db"
            raise Misconfigured("bad_setting", detail, "TOCSIN_DATABASE_URL")
        self._engine = _sqlite_engine(parsed) if self.is_sqlite else _postgresql_engine(parsed)
        self._fuse = Fuse(_outage)
        # SQLite's own wait for its one writer is a sleep and a retry, which starves threads.
        self._writer: AbstractContextManager[object] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A connection on which each statement sees one moment."""
        with self._fuse.guarding(), _reporting_outages():
            connection = self._engine.connect()
        with _reporting_outages(), connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """A transaction that commits at the end of the block, unless the block raises."""
        with self._writer, self.read() as connection, connection.begin():
            if self.is_sqlite:
                # SQLite has no row locks, so a writer takes the whole file before it reads.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def blaming_the_setting(self) -> Iterator[None]:
        """For a first use, when an error means a wrong URL, file or role rather than a bug."""
        try:
            yield
        except sa.exc.DatabaseError as error:
            detail = f"It can't be used: {str(error.orig).strip().splitlines()[0]}"
            raise Misconfigured("bad_setting", detail, "TOCSIN_DATABASE_URL") from error

    def frees_abandoned_locks(self) -> bool:
        """Whether the server ends a transaction whose client has gone silent."""
        with self.read() as tx:
            asked = sa.text("SHOW idle_in_transaction_session_timeout")
            return self.is_sqlite or tx.scalar(asked) != "0"

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def _reporting_outages() -> Iterator[None]:
    try:
        yield
    except (*_OUTAGES, sa.exc.DBAPIError) as error:
        # A standby that a failover has left us on refuses writes.
        is_read_only = getattr(getattr(error, "orig", None), "pgcode", None) == "25006"
        is_cut_off = getattr(error, "connection_invalidated", False)
        if isinstance(error, _OUTAGES) or is_cut_off or is_read_only:
            raise _outage() from error
        raise


def _outage() -> Unavailable:
    return Unavailable("store_unavailable", "The database is unavailable.")


def _json_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    defaults = {
        "application_name": "tocsin",
        "connect_timeout": "2",
        # A server that has vanished says nothing, and the kernel would wait for minutes.
        "tcp_user_timeout": "5000",
        "keepalives_idle": "3",
        "keepalives_interval": "1",
    }
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg2", query={**defaults, **url.query}),
        json_serializer=_json_text,
        pool_pre_ping=True,
        pool_size=10,
        pool_timeout=5,
        hide_parameters=True,
    )
    ping, watchdog = engine.dialect.do_ping, Watchdog(PING_PATIENCE_SEC)

    def watched_ping(connection: Any) -> bool:
        with watchdog.watching(connection.fileno()):
            return ping(connection)

    engine.dialect.do_ping = watched_ping  # type: ignore[method-assign, assignment]
    return engine


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url,
        json_serializer=_json_text,
        poolclass=sa.QueuePool,
        max_overflow=-1,
        connect_args={"timeout": 10, "check_same_thread": False},
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        # SQLite's own reading of decimals can be a bit off, which would change a price.
        connection.create_function("exact_double", 1, _exact_double, deterministic=True)

    return engine


def _exact_double(text: str | None) -> float | None:
    return None if text is None else float(text)
