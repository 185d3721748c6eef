"""Set-based writes, the same on both engines."""

from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from tocsin.storage import given
from tocsin.storage.database import Transaction
from tocsin.storage.given import Columns, Rows


def insert_into(tx: Transaction, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return _insert_into(tx.dialect.name, table)


def insert(tx: Transaction, columns: Columns, rows: Rows) -> None:
    _run(tx, _insert(*columns), rows)


def upsert(tx: Transaction, table: sa.Table, rows: Rows) -> None:
    """Writes whole rows. Those that are already stored just so are not written again."""
    _run(tx, _upsert(tx.dialect.name, table), rows)


def update(tx: Transaction, columns: Columns, rows: Rows) -> None:
    """Finds each row by the primary key's columns among `columns`, and sets the others."""
    _run(tx, _update(*columns), rows)


def delete(tx: Transaction, table: sa.Table, keys: Rows) -> None:
    _run(tx, _delete(table), keys)


def delete_some(tx: Transaction, table: sa.Table, where: sa.ColumnElement[bool], limit: int) -> int:
    some = sa.select(*table.primary_key).where(where).limit(limit)
    chosen = sa.tuple_(*table.primary_key).in_(some)
    return tx.execute(sa.delete(table).where(chosen, where)).rowcount


def _run(tx: Transaction, statement: sa.Executable, rows: Rows) -> None:
    if listed := list(rows):
        tx.execute(statement, {"rows": listed})


def _insert_into(dialect: str, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


@cache
def _insert(*columns: sa.Column[Any]) -> sa.Insert:
    return sa.insert(columns[0].table).from_select(columns, sa.select(given.table(columns)))


@cache
def _upsert(dialect: str, table: sa.Table) -> sa.Insert:
    # Without a WHERE, SQLite would read ON CONFLICT as the condition of a join.
    new = sa.select(given.table(table.c)).where(sa.true())
    statement = _insert_into(dialect, table).from_select(list(table.c), new)
    others = [column for column in table.c if not column.primary_key]
    return statement.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={column.name: statement.excluded[column.name] for column in others},
        where=sa.or_(*(c.is_distinct_from(statement.excluded[c.name]) for c in others)),
    )


@cache
def _update(*columns: sa.Column[Any]) -> sa.Update:
    new = given.table(columns)
    return (
        sa.update(columns[0].table)
        .where(*(column == new.c[column.name] for column in columns if column.primary_key))
        .values({column: new.c[column.name] for column in columns if not column.primary_key})
    )


@cache
def _delete(table: sa.Table) -> sa.Delete:
    return sa.delete(table).where(given.among(*table.primary_key))
