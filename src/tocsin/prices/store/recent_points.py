"""The last hour or so of the history, with 32 neighbouring symbols to a row. See `history.py`."""

from collections.abc import Collection
from itertools import accumulate

import numpy as np
import sqlalchemy as sa

from tocsin.prices.kernel.packed import Packed
from tocsin.prices.kernel.points import POINT, starts_run
from tocsin.prices.rules import ids
from tocsin.prices.store import packed_rows
from tocsin.storage.schema import recent_points
from tocsin.storage.sql.database import Transaction
from tocsin.times import HOUR, SECOND

PAGE_SLOTS = 32  # part of the stored format. More would mean fewer rows, and more to read for one
_MAX_BATCHES = 1000
_STAGGER = 57 * SECOND  # from one partition's turn to the next, so that 64 fill the hour

_c = recent_points.c
_OF_PAGE = (
    sa.select(_c.format, _c.records)
    .where(_c.first_id == sa.bindparam("first_id"))
    .order_by(_c.batch_id)
)
_DUE = (
    sa.select(_c.first_id, _c.size)
    .where(_c.due_at <= sa.bindparam("now"))
    .order_by(_c.due_at, _c.first_id)
)


def page_of(symbol_id: int) -> int:
    """A page goes by the id of its first slot."""
    return symbol_id - symbol_id % PAGE_SLOTS


def next_turn(partition: int, now: int) -> int:
    """When the partition's points are next due to be settled, which is once an hour."""
    return now + HOUR - (now - partition * _STAGGER) % HOUR


def add(tx: Transaction, points: Packed, due_at: int) -> None:
    """`points` are in order of symbol id."""
    pages = points["symbol_id"] // PAGE_SLOTS * PAGE_SLOTS
    firsts, sizes = packed_rows.runs(starts_run(pages))
    due = np.full(len(sizes), due_at)
    packed_rows.insert(
        tx, recent_points, points, sizes, first_id=pages[firsts], size=sizes, due_at=due
    )


def of_symbol(tx: Transaction, symbol_id: int) -> Packed:
    """In the order in which they were added."""
    rows = tx.execute(_OF_PAGE, {"first_id": page_of(symbol_id)})
    points = packed_rows.joined(rows, POINT)
    return points.compress(points["symbol_id"] == symbol_id)


def first_due(tx: Transaction, now: int) -> int | None:
    """The partition that has waited longest for its turn, if any has."""
    first_id = tx.scalar(_DUE.limit(1), {"now": now})
    return None if first_id is None else ids.partition_of(first_id)


def due_pages(tx: Transaction, partition: int, now: int, most: int) -> set[int]:
    """Some pages of the partition, with about `most` points that are due."""
    own = _c.first_id.between(ids.symbol_id(partition, 0), ids.symbol_id(partition, ids.LOW_MASK))
    batches = tx.execute(_DUE.where(own).limit(_MAX_BATCHES), {"now": now}).all()
    ahead = accumulate((size for _, size in batches), initial=0)
    return {batch.first_id for batch, n in zip(batches, ahead, strict=False) if n < most}


def take(tx: Transaction, pages: Collection[int]) -> Packed:
    """Deletes and returns all of these pages' points, in the order in which they were added."""
    removal = sa.delete(recent_points).where(_c.first_id.in_(pages))
    rows = tx.execute(removal.returning(_c.batch_id, _c.format, _c.records))
    return packed_rows.joined((row[1:] for row in sorted(map(tuple, rows))), POINT)
