"""Any number of rows as one JSON parameter, `rows`, which a statement reads as a table.

Such a statement holds no data, so it is built once. Building one costs more than running it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

Columns = Iterable[sa.Column[Any]]
Rows = Iterable[Sequence[object]]


def table(columns: Columns) -> sa.Subquery:
    """The rows, with the names and types of `columns`."""
    source = _Elements(sa.bindparam("rows", type_=_Rows())).table_valued("value")
    cells = []
    for index, column in enumerate(columns):
        cell = _Cell(source.c.value, sa.literal_column(str(index)))
        cells.append(_typed(cell, column).label(column.name))
    return sa.select(*cells).subquery()


def _typed(cell: "_Cell", column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    if isinstance(column.type, sa.Double):
        return _Double(cell)
    return _Json(cell) if isinstance(column.type, sa.JSON) else sa.cast(cell, column.type)


def among(*columns: sa.Column[Any]) -> sa.ColumnElement[bool]:
    """The condition that `columns` hold one of the rows."""
    return sa.tuple_(*columns).in_(sa.select(table(columns)))


class _Rows(sa.TypeDecorator[Rows]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Rows | None, dialect: sa.Dialect) -> str:
        rows = list(value or ())
        if dialect.name == "sqlite":  # for exact_double
            rows = [
                [repr(cell) if isinstance(cell, float) else cell for cell in row] for row in rows
            ]
        return msgspec.json.encode(rows).decode()


class _Elements(FunctionElement[Any]):
    inherit_cache = True
    # PostgreSQL expects 10 rows of an array, and 100 of JSON. It prices a lookup as if it tried
    # each partition, so for 100 it would sooner read the whole of a table of middling size.
    spellings = (
        "(SELECT unnest(ARRAY(SELECT jsonb_array_elements(CAST({} AS jsonb)))) AS value)",
        "json_each({})",
    )


class _Cell(FunctionElement[Any]):
    inherit_cache = True
    spellings = ("({} ->> {})", "json_extract({}, '$[{}]')")


class _Double(FunctionElement[float]):
    inherit_cache = True
    type = sa.Double()
    spellings = ("CAST({} AS double precision)", "exact_double({})")


class _Json(FunctionElement[Any]):
    inherit_cache = True
    type = sa.JSON()
    spellings = ("CAST({} AS json)", "{}")  # SQLite would cast it to a number


@compiles(_Json)
@compiles(_Elements)
@compiles(_Cell)
@compiles(_Double)
def _spell(
    element: _Elements | _Cell | _Double | _Json, compiler: SQLCompiler, **options: Any
) -> str:
    postgresql, sqlite = element.spellings
    spelling = sqlite if compiler.dialect.name == "sqlite" else postgresql
    return spelling.format(*(compiler.process(part, **options) for part in element.clauses))
