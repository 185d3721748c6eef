"""Packs ticks into one frame, for a program that sends it by its own means."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from tocsin import times
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.tick_buffer import TickBuffer
from tocsin.producer import grouping
from tocsin.producer.column_ticks import Fields, read_columns
from tocsin.producer.columns import is_table


def pack_ticks(
    ticks: Iterable[Mapping[str, object]] | Any = None,
    *,
    utc: bool = False,
    **columns: Unpack[Fields],
) -> bytes:
    """Packs ticks into one frame.

    Give it ticks with the fields of their JSON form, or columns as for `Producer.send_columns`.
    Each symbol's ticks keep their order. Those with no `ts` get the present time. Raises
    `TocsinError` for a tick that is not valid, with the tick's index as its `field`.
    """
    if columns or is_table(ticks):
        table, refusals = read_columns(ticks, columns, utc, times.now())
        refusals.raise_first()
    else:
        buffer = TickBuffer()
        buffer.read_all(ticks, times.now())
        table = buffer.table()
    return frames.encode(grouping.by_name(table))
