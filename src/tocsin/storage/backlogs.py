"""How much work is overdue in SQL."""

from typing import NamedTuple

import sqlalchemy as sa

from tocsin.storage.database import Transaction
from tocsin.storage.schema import deliveries, matches, outbox, spills

MOST_COUNTED = 100_000  # so that a look costs little however bad things are

_SINCE = {
    "outbox": outbox.c.created_at,
    "deliveries": deliveries.c.due_at,
    "digests": matches.c.due_at,
}


class Backlog(NamedTuple):
    size: int
    age: int  # of its oldest


def measure(tx: Transaction, now: int) -> dict[str, Backlog]:
    found = {}
    for name, since in _SINCE.items():
        due = sa.select(since).where(since <= now).order_by(since).limit(MOST_COUNTED).subquery()
        size, oldest = tx.execute(sa.select(sa.func.count(), sa.func.min(due.c[0]))).one()
        found[name] = Backlog(size, now - oldest if size else 0)
    size, oldest = tx.execute(
        sa.select(sa.func.sum(spills.c.size), sa.func.min(spills.c.created_at))
    ).one()
    return found | {"fires": Backlog(size, now - oldest) if size else Backlog(0, 0)}
