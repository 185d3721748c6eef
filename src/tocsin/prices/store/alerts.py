"""Alerts in SQL, as their owners see and edit them."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from tocsin.prices import ids
from tocsin.prices.records import Alert, AssetType, Placement, Status
from tocsin.prices.rules import AlertType, Condition, Phase, Rule
from tocsin.prices.store import symbols as symbol_store
from tocsin.prices.store.symbols import Row
from tocsin.storage import given, owned, owners, paging
from tocsin.storage.database import Transaction
from tocsin.storage.schema import ALERT_IS_ACTIVE, alerts, symbols

_RULE = ("condition", "target_price", "type", "cooldown_sec", "retrace_pct")


@dataclass(frozen=True)
class AlertFilter:
    status: Status | None = None
    symbol_id: int | None = None


def _of_user(user_id: str) -> sa.Select[*tuple[Any, ...]]:
    """Every read starts here, so nobody can be shown another's alert."""
    joined = alerts.join(symbol_store.WITH_QUOTES, symbols.c.symbol_id == alerts.c.symbol_id)
    return (
        sa.select(alerts, *symbol_store.COLUMNS)
        .select_from(joined)
        .where(alerts.c.owner_id == owners.id_of(user_id))
    )


def _rule(row: Row) -> Rule:
    return Rule(
        Condition(row.condition),
        row.target_price,
        AlertType(row.type),
        row.cooldown_sec,
        row.retrace_pct,
    )


def _from_row(row: Row, user_id: str) -> Alert:
    cell = row._mapping  # for the names that a symbol has too
    return Alert(
        alert_id=row.alert_id,
        user_id=user_id,
        symbol=symbol_store.from_row(row),
        rule=_rule(row),
        fire_if_met=row.fire_if_met,
        asset_type=AssetType(cell[alerts.c.asset_type]),
        note=row.note,
        created_at=cell[alerts.c.created_at],
        updated_at=row.updated_at,
        band_id=row.band_id,
        channel_ids=row.channel_ids,
        version=cell[alerts.c.version],
        status=Status(row.status),
        phase=row.phase and Phase(row.phase),
        cooldown_ends=row.cooldown_ends,
        epoch=row.epoch,
        last_fired_at=row.last_fired_at,
    )


def _to_row(alert: Alert) -> dict[str, object]:
    own = {c.name: getattr(alert, c.name) for c in alerts.c if hasattr(alert, c.name)}
    keys = {"owner_id": owned.owner_of(alert.alert_id), "symbol_id": alert.symbol.symbol_id}
    return own | keys | asdict(alert.rule)


def _has_id(alert_id: int) -> sa.ColumnElement[bool]:
    return (alerts.c.owner_id == owned.owner_of(alert_id)) & (alerts.c.alert_id == alert_id)


def get(tx: Transaction, user_id: str, alert_id: int, *, lock: bool = False) -> Alert | None:
    query = _of_user(user_id).where(alerts.c.alert_id == alert_id)
    row = tx.execute(query.with_for_update(of=alerts) if lock else query).one_or_none()
    return None if row is None else _from_row(row, user_id)


def search(
    tx: Transaction, user_id: str, wanted: AlertFilter, page: paging.PageRequest
) -> paging.Page[Alert]:
    query = _of_user(user_id)
    if wanted.status is not None:
        query = query.where(alerts.c.status == wanted.status)
    if wanted.symbol_id is not None:
        query = query.where(alerts.c.symbol_id == wanted.symbol_id)
    return paging.fetch(tx, query, [alerts.c.alert_id], page, lambda row: _from_row(row, user_id))


def lock_active(tx: Transaction, user_id: str) -> list[Alert]:
    query = _of_user(user_id).where(ALERT_IS_ACTIVE).order_by(alerts.c.alert_id)
    return [_from_row(row, user_id) for row in tx.execute(query.with_for_update(of=alerts))]


_NOT_PAUSED = sa.select(alerts.c.alert_id).where(
    given.among(*alerts.primary_key), alerts.c.status != Status.PAUSED
)


def still_wanted(tx: Transaction, alert_ids: Collection[int]) -> set[int]:
    """Those that are neither deleted nor paused."""
    keys = [(owned.owner_of(alert_id), alert_id) for alert_id in alert_ids]
    return set(tx.scalars(_NOT_PAUSED, {"rows": keys}) if keys else ())


def count_active(tx: Transaction, owner_id: int) -> int:
    query = sa.select(sa.func.count()).where(alerts.c.owner_id == owner_id, ALERT_IS_ACTIVE)
    return tx.execute(query).scalar_one()


def insert(tx: Transaction, *new: Alert) -> None:
    tx.execute(sa.insert(alerts), [_to_row(alert) for alert in new])


def update(tx: Transaction, alert: Alert) -> None:
    tx.execute(sa.update(alerts).where(_has_id(alert.alert_id)).values(_to_row(alert)))


def delete(tx: Transaction, alert_id: int) -> None:
    tx.execute(sa.delete(alerts).where(_has_id(alert_id)))


# Active alerts that have no phase yet are still in the outbox.
PLACED: sa.Select[*tuple[Any, ...]] = sa.select(
    *alerts.c["band_id", "alert_id", "version", "phase", "cooldown_ends", *_RULE]
).where(ALERT_IS_ACTIVE, alerts.c.phase.is_not(None))


def placement_from(row: Row) -> Placement:
    phase = Phase(row.phase)
    return Placement(row.alert_id, row.version, row.band_id, _rule(row), phase, row.cooldown_ends)


def in_order_after(after: Placement | None, partition: int) -> sa.Select[*tuple[Any, ...]]:
    order = (alerts.c.band_id, alerts.c.alert_id)
    # One lower bound only: given two, a planner may start from the wrong one on every page.
    start = (ids.symbol_id(partition, 0), 0) if after is None else (after.symbol_id, after.alert_id)
    end = ids.symbol_id(partition + 1, 0)
    return PLACED.where(sa.tuple_(*order) > start, alerts.c.band_id < end).order_by(*order)


def page_of_partition(
    tx: Transaction, limit: int, after: Placement | None, partition: int
) -> list[Placement]:
    """By symbol."""
    return list(map(placement_from, tx.execute(in_order_after(after, partition).limit(limit))))
