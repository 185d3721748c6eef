"""Reads the files of `tocsin match`: saved searches, and postings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tocsin.errors import Invalid
from tocsin.files.notation import TimeColumn
from tocsin.files.table import Row, Table, Watch, json_row, spellings
from tocsin.jobs.events import CLOSED, JobSchema, read_event
from tocsin.jobs.query import Search
from tocsin.jobs.records import JobEvent
from tocsin.jobs.schemas import NewJobAlertSchema, SearchSchema
from tocsin.text import parse_json

PARTS = list(SearchSchema().fields)
# A comma parts the values only of those facets whose values never hold one.
_SEPARATORS = {
    "country": "[|;,]",
    "level": "[|;,]",
    "city": "[|;]",
    "team": "[|;]",
    "company": "[|;]",
}
_TIMES = ("updated_at", "expires_at")
_POSTING_COLUMNS = spellings(*JobSchema().fields, "type", "job", "notify")


def read_searches(path: Path) -> dict[str, Search]:
    """By id. The parts of a query may be fields of their own, as a spreadsheet has them."""
    schema = NewJobAlertSchema()
    nested = {f"query{part}": part for part in PARTS}
    columns = spellings("id", *schema.fields, *PARTS, alertid="id", keyword="keywords", **nested)
    table = Table(path, str(path), ("query", *PARTS), columns, is_strict=True)
    searches = {}
    for line, alert_id, row in table.identified(table.rows()):
        try:
            searches[alert_id] = schema.load(as_for_the_api(row, table))["query"]
        except Invalid as error:
            raise table.fault(error, line) from None
    return searches


def as_for_the_api(row: Row, table: Table) -> Row:
    query = row.pop("query", {})
    if isinstance(query, str):
        query = parse_json(query) if query.startswith("{") else {"keywords": query}
    parts = {part: row.pop(part) for part in PARTS if part in row}
    if table.separator is not None:
        parts = {part: _cell(part, text) for part, text in parts.items()}
    if isinstance(query, dict):
        if doubled := query.keys() & parts.keys():
            raise Invalid("invalid_field", "It is given twice, once in `query`.", min(doubled))
        query |= parts
    if isinstance(frequency := row.get("frequency"), str):
        row["frequency"] = frequency.lower()
    return row | {"query": query}


def _cell(part: str, text: str) -> Any:
    if part not in _SEPARATORS:
        return text.lower() if part == "remote" else text
    if text.startswith("["):
        return parse_json(text)
    if part == "city" and "," in text:
        cause = 'A comma is unclear here. Part cities with |, or write ["Washington, D.C."].'
        raise Invalid("invalid_field", cause, part)
    return [value for value in re.split(_SEPARATORS[part], text) if value.strip()]


class PostingFile:
    """JSON Lines of jobs, or of job events."""

    def __init__(self, path: Path, label: str, times: TimeColumn, watch: Watch | None) -> None:
        self._table = Table(path, label, (), _POSTING_COLUMNS)
        self._times = times
        for line, row in self._table.rows(watch):
            _observe(_as_event(row), line, times)
        try:
            times.settle()
        except Invalid as error:
            raise self._table.fault(error) from None

    def events(self, watch: Watch | None) -> Iterator[JobEvent]:
        for line, row in self._table.rows(watch):
            try:
                yield _read(_as_event(row), self._times)
            except Invalid as error:
                raise self._table.fault(error, line) from None


def lone_event(text: bytes, line: int, times: TimeColumn) -> JobEvent:
    """Reads a line by itself, for a pipe whose other lines are yet to come."""
    event = _as_event(json_row(text, _POSTING_COLUMNS))
    _observe(event, line, times)
    times.settle()
    return _read(event, times)


def is_posting(text: bytes) -> bool:
    """Whether this line is of a job, rather than of a price."""
    try:
        row = json_row(text, _POSTING_COLUMNS | spellings("price", "symbol"))
    except Invalid:
        return False
    return not row.keys() & {"price", "symbol"} and bool(row.keys() & {"job", "title", "type"})


def _as_event(row: Row) -> Row:
    if isinstance(row.get("job"), dict):
        return row
    kind = CLOSED if row.get("type") == CLOSED else "job_created"  # its own may be `full-time`
    return {"type": kind, "job": row, "notify": row.get("notify")}


def _observe(event: Row, line: int, times: TimeColumn) -> None:
    for name in _TIMES:
        times.observe(event["job"].get(name), line)


def _read(event: Row, times: TimeColumn) -> JobEvent:
    job = event["job"]
    job |= {name: times.plain(job[name]) for name in _TIMES if name in job}
    return read_event(event)
