"""Reads an alert file: the API's fields, and an optional `id`."""

from pathlib import Path
from typing import Any, NamedTuple

from tocsin.errors import Invalid
from tocsin.files.notation import NumberColumn
from tocsin.files.table import Row, Table, spellings
from tocsin.prices.schemas import NewAlertSchema

NUMBERS = ("target_price", "retrace_pct", "cooldown_sec")
_WORDS = ("condition", "type", "asset_type", "fire_if_met")


class ListedAlert(NamedTuple):
    id: str
    place: str  # where it was given, for messages
    fields: dict[str, Any]


def read_alerts(path: Path, decimal: str | None) -> list[ListedAlert]:
    schema = NewAlertSchema()
    columns = spellings("id", *schema.fields, alertid="id", ticker="symbol", target="target_price")
    table = Table(path, str(path), ["condition"], columns, is_strict=True)
    rows = list(table.rows())
    numbers = _survey(table, rows, decimal)

    alerts = []
    for line, alert_id, row in table.identified(rows):
        try:
            fields = schema.load(tidied(row, numbers))
        except Invalid as error:
            raise table.fault(error, line) from None
        alerts.append(ListedAlert(alert_id, f"{table.label}, line {line}", fields))
    return alerts


def _survey(table: Table, rows: list[tuple[int, Row]], decimal: str | None) -> NumberColumn:
    """The number columns of one file share a decimal mark, so each can clear up the others."""
    numbers = NumberColumn(decimal)
    for line, row in rows:
        for name in NUMBERS:
            numbers.observe(row.get(name), line)
    try:
        numbers.settle(table.separator)
    except Invalid as error:
        raise table.fault(error) from None
    return numbers


def tidied(row: Row, numbers: NumberColumn) -> Row:
    words = {
        name: row[name].lower().replace("-", "_").replace(" ", "_")
        for name in _WORDS
        if isinstance(row.get(name), str)
    }
    return row | words | {name: numbers.plain(row[name]) for name in NUMBERS if name in row}
