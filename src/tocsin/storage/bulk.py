"""Set-based statements for both engines. Any number of rows travels as one JSON parameter."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from tocsin.storage.database import Transaction

Columns = Sequence[sa.Column[Any]]
Rows = Iterable[Sequence[object]]


def values(tx: Transaction, columns: Columns, rows: Rows) -> sa.Subquery:
    """`rows` as a table to select from or join, with the names and types of `columns`."""
    if tx.dialect.name == "sqlite":
        return _sqlite_values(columns, rows)
    document = sa.cast(_json_parameter(list(rows)), postgresql.JSONB)
    source = sa.func.jsonb_array_elements(document).table_valued(
        sa.column("value", postgresql.JSONB)
    )
    cells = (
        sa.cast(source.c.value[index].astext, column.type).label(column.name)
        for index, column in enumerate(columns)
    )
    return sa.select(*cells).subquery()


def _sqlite_values(columns: Columns, rows: Rows) -> sa.Subquery:
    doubles_as_text = [[repr(v) if isinstance(v, float) else v for v in row] for row in rows]
    source = sa.func.json_each(_json_parameter(doubles_as_text)).table_valued("value")
    cells = []
    for index, column in enumerate(columns):
        cell: sa.ColumnElement[Any] = sa.func.json_extract(source.c.value, f"$[{index}]")
        if isinstance(column.type, sa.Double):
            cell = sa.func.exact_double(cell)
        cells.append(cell.label(column.name))
    return sa.select(*cells).subquery()


def _json_parameter(rows: object) -> sa.BindParameter[str]:
    return sa.literal(msgspec.json.encode(rows).decode(), sa.Text)


def among(tx: Transaction, columns: Columns, rows: Rows) -> sa.ColumnElement[bool]:
    """The condition that `columns` hold one of `rows`."""
    return sa.tuple_(*columns).in_(sa.select(values(tx, columns, rows)))


def insert_into(tx: Transaction, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return sqlite.insert(table) if tx.dialect.name == "sqlite" else postgresql.insert(table)


def insert(tx: Transaction, columns: Columns, rows: Rows) -> None:
    given = sa.select(values(tx, columns, rows))
    tx.execute(sa.insert(columns[0].table).from_select(columns, given))


def upsert(tx: Transaction, table: sa.Table, rows: Rows) -> None:
    """Writes whole rows. Those that are already stored just so are not written again."""
    # Without a WHERE, SQLite would read ON CONFLICT as the condition of a join.
    given = sa.select(values(tx, list(table.c), rows)).where(sa.true())
    statement = insert_into(tx, table).from_select(list(table.c), given)
    others = [column for column in table.c if not column.primary_key]
    tx.execute(
        statement.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_={column.name: statement.excluded[column.name] for column in others},
            where=sa.or_(*(c.is_distinct_from(statement.excluded[c.name]) for c in others)),
        )
    )


def update(tx: Transaction, columns: Columns, rows: Rows) -> None:
    """Finds each row by the primary key's columns among `columns`, and sets the others."""
    given = values(tx, columns, rows)
    tx.execute(
        sa.update(columns[0].table)
        .where(*(column == given.c[column.name] for column in columns if column.primary_key))
        .values({column: given.c[column.name] for column in columns if not column.primary_key})
    )


def delete_some(tx: Transaction, table: sa.Table, where: sa.ColumnElement[bool], limit: int) -> int:
    some = sa.select(*table.primary_key).where(where).limit(limit)
    chosen = sa.tuple_(*table.primary_key).in_(some)
    return tx.execute(sa.delete(table).where(chosen, where)).rowcount
