"""Makes a new store, upgrades an old one, and refuses one that this release can't use."""

import secrets
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from tocsin.errors import Misconfigured
from tocsin.settings import DEFAULT_PARTITIONS
from tocsin.storage import locks, schema
from tocsin.storage.database import Database, Transaction

_MIGRATIONS = Path(__file__).parent / "migrations"


@dataclass(frozen=True)
class StoreInfo:
    store_id: str
    partitions: int
    revision: str


def open_store(database: Database, partitions: int | None, *, upgrade: bool) -> StoreInfo:
    """An empty database is always set up. One from an older release is upgraded only if asked."""
    with database.blaming_the_setting():
        return _open(database, partitions, upgrade)


def _open(database: Database, partitions: int | None, upgrade: bool) -> StoreInfo:
    with database.read() as tx:
        revision = _revision(tx)
    head = _known_revisions()[0]
    if revision is not None and revision not in _known_revisions():
        _check_newer(database, revision)
        head = revision
    elif revision != head:
        if revision is not None and not upgrade:
            raise Misconfigured(
                "schema_too_old", f"The database has schema {revision}. Run `tocsin migrate`."
            )
        _upgrade(database, partitions or DEFAULT_PARTITIONS)

    with database.read() as tx:
        row = tx.execute(sa.select(*schema.store.c["store_id", "partitions"])).one()
    if partitions not in (None, row.partitions):
        raise Misconfigured(
            "bad_setting",
            f"This store was made with {row.partitions} partitions, and that can't change.",
            "TOCSIN_PARTITIONS",
        )
    return StoreInfo(row.store_id, row.partitions, head)


def _check_newer(database: Database, revision: str) -> None:
    """Most migrations only add. So the schema can be upgraded first, and the code rolled back."""
    with database.read() as tx:
        if tx.scalar(sa.select(schema.store.c.needs)) not in _known_revisions():
            raise Misconfigured(
                "schema_too_new", f"The database has schema {revision}, from a newer Tocsin."
            )


@cache
def _known_revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory(_MIGRATIONS).walk_revisions()]


def _revision(tx: Transaction) -> str | None:
    return MigrationContext.configure(tx).get_current_revision()


def _upgrade(database: Database, partitions: int) -> None:
    with database.write() as tx:
        # Several processes may start at once. The later ones wait, and find nothing to do.
        locks.hold(tx, "migration")
        is_new = _revision(tx) is None
        config = Config(attributes={"connection": tx})
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
        if is_new:
            tx.execute(
                sa.insert(schema.store).values(store_id=secrets.token_hex(8), partitions=partitions)
            )
            tx.execute(
                sa.insert(schema.cursors),
                [{"partition": p, "generation": 0, "entry": 0} for p in range(partitions)],
            )
