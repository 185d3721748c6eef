"""How much work is overdue in SQL."""

from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa

from tocsin.storage.database import Transaction
from tocsin.storage.schema import deliveries, matches, outbox, spills

MOST_COUNTED = 100_000  # so that a look costs little however bad things are

_SINCE = {
    "outbox": outbox.c.created_at,
    "digests": matches.c.due_at,
}


class Backlog(NamedTuple):
    size: int
    age: int  # of its oldest


def measure(tx: Transaction, now: int, lanes: Iterable[tuple[str, str]]) -> dict[str, Backlog]:
    found = {}
    for name, since in _SINCE.items():
        due = sa.select(since).where(since <= now).order_by(since).limit(MOST_COUNTED).subquery()
        size, oldest = tx.execute(sa.select(sa.func.count(), sa.func.min(due.c[0]))).one()
        found[name] = Backlog(size, now - oldest if size else 0)
    found["deliveries"] = _of_deliveries(tx, now, lanes)
    size, oldest = tx.execute(
        sa.select(sa.func.sum(spills.c.size), sa.func.min(spills.c.created_at))
    ).one()
    return found | {"fires": Backlog(size, now - oldest) if size else Backlog(0, 0)}


def _of_deliveries(tx: Transaction, now: int, lanes: Iterable[tuple[str, str]]) -> Backlog:
    """Lane by lane, as the index has them. All at once, every one would be read and sorted."""
    size, oldest, c = 0, now, deliveries.c
    due = sa.select(c.due_at).where(c.due_at <= now).order_by(c.due_at).limit(MOST_COUNTED)
    each = [
        due.where(c.kind == kind, c.priority == priority).subquery() for kind, priority in lanes
    ]
    summaries = (sa.select(sa.func.count(), sa.func.min(lane.c.due_at)) for lane in each)
    for count, earliest in tx.execute(sa.union_all(*summaries)):
        if count:
            size, oldest = size + count, min(oldest, earliest)
    return Backlog(min(size, MOST_COUNTED), now - oldest)
