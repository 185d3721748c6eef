"""The people who own alerts: a short number for each user's id, and a row to lock."""

import sqlalchemy as sa

from tocsin.storage import bulk
from tocsin.storage.database import Transaction
from tocsin.storage.schema import owners


def id_of(user_id: str) -> sa.ScalarSelect[int]:
    """The user's owner id, for use inside a query."""
    return sa.select(owners.c.owner_id).where(owners.c.user_id == user_id).scalar_subquery()


def lock(tx: Transaction, user_id: str, now: int) -> int:
    """Returns the user's owner id, making it if need be. Their other edits wait for this one."""
    query = sa.select(owners.c.owner_id).where(owners.c.user_id == user_id).with_for_update()
    owner_id: int | None = tx.scalar(query)
    if owner_id is None:
        new = bulk.insert_into(tx, owners).values(user_id=user_id, alerts_made=0, created_at=now)
        tx.execute(new.on_conflict_do_nothing())
        owner_id = tx.execute(query).scalar_one()
    return owner_id


def next_alert_number(tx: Transaction, owner_id: int) -> int:
    counted = (
        sa.update(owners)
        .where(owners.c.owner_id == owner_id)
        .values(alerts_made=owners.c.alerts_made + 1)
    )
    number: int = tx.execute(counted.returning(owners.c.alerts_made)).scalar_one()
    return number
