"""Reads many ticks into a batch. A tick that is not valid spoils no other."""

from collections.abc import Iterable
from operator import length_hint
from typing import NamedTuple

from tocsin.errors import Invalid
from tocsin.prices.kernel import json_ticks
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.ticks import TickColumns


class Reading(NamedTuple):
    batch: TickBatch  # the valid ticks
    errors: dict[int, Invalid]  # what `read_tick` raises for each of the others, by its index


def read_ticks(items: Iterable[object], arrived_at: int) -> Reading:
    """Each item is read before the next is asked for, so a generator may reuse one dict."""
    columns = TickColumns(length_hint(items))
    columns.add_all(items, arrived_at)
    return _reading(columns)


def read_usual_json(
    data: bytes, arrived_at: int, most_ticks: int, *, may_be_lines: bool = False
) -> Reading | None:
    """What `read_ticks` would make of the parsed document, or None if that is the way to go."""
    columns = json_ticks.scan(data, arrived_at, most_ticks, may_be_lines=may_be_lines)
    return None if columns is None else _reading(columns)


def _reading(columns: TickColumns) -> Reading:
    return Reading(TickBatch(*columns.fields()), columns.errors)
