"""Channels in SQL. A channel is read together with any suppression of its address."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, fields
from typing import Any

import sqlalchemy as sa

from tocsin.delivery.records import Channel, Kind, Platform, Suppression
from tocsin.storage import schema
from tocsin.storage.schema import channels, suppressions
from tocsin.storage.sql import bulk, json_rows, locks, owners, paging
from tocsin.storage.sql.database import Transaction

_ADDRESS_SUPPRESSION = (
    sa.select(suppressions.c.reason)
    .where(suppressions.c.address_key == channels.c.address_key)
    .scalar_subquery()
)
_ALL = sa.select(
    *(channels.c[field.name] for field in fields(Channel) if field.name != "suppression"),
    sa.case((channels.c.is_gone, Suppression.GONE), else_=_ADDRESS_SUPPRESSION),
)
_WITH_IDS = _ALL.where(json_rows.among(*channels.primary_key))
_OF_OWNERS = _ALL.where(json_rows.among(channels.c.owner_id))


def _from_row(row: sa.Row[*tuple[Any, ...]]) -> Channel:
    owner_id, channel_id, kind, address, address_key, created_at, platform, *rest, reason = row
    platform = platform and Platform(platform)
    rest.append(reason and Suppression(reason))
    return Channel(
        owner_id, channel_id, Kind(kind), address, address_key, created_at, platform, *rest
    )


def _has_id(owner_id: int | sa.ScalarSelect[int], channel_id: int) -> sa.ColumnElement[bool]:
    return (channels.c.owner_id == owner_id) & (channels.c.channel_id == channel_id)


def get(tx: Transaction, owner_id: int | sa.ScalarSelect[int], channel_id: int) -> Channel | None:
    row = tx.execute(_ALL.where(_has_id(owner_id, channel_id))).one_or_none()
    return None if row is None else _from_row(row)


def with_ids(tx: Transaction, keys: Collection[tuple[int, int]]) -> dict[int, Channel]:
    """`keys` are pairs of owner and channel."""
    rows = tx.execute(_WITH_IDS, {"rows": keys}).all()
    return {channel.channel_id: channel for channel in map(_from_row, rows)}


def of_owners(
    tx: Transaction, owner_ids: Collection[int], kind: Kind | None = None
) -> list[Channel]:
    query = _OF_OWNERS if kind is None else _OF_OWNERS.where(channels.c.kind == kind)
    return [_from_row(row) for row in tx.execute(query, {"rows": zip(owner_ids)})]


_ACTIVE = sa.select(*channels.c["owner_id", "kind", "channel_id"]).where(
    json_rows.among(channels.c.owner_id),
    channels.c.is_confirmed,
    ~channels.c.is_gone,
    _ADDRESS_SUPPRESSION.is_(None),
)


def active_of_owners(
    tx: Transaction, owner_ids: Collection[int], kind: Kind | None = None
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """Only the owner, kind and id of each, since a burst reads very many."""
    query = _ACTIVE if kind is None else _ACTIVE.where(channels.c.kind == kind)
    return tx.execute(query, {"rows": zip(owner_ids)}).all()


def active_at(
    tx: Transaction, address_key: str, unless_user_starts: str, limit: int
) -> list[tuple[str, Channel]]:
    """The active channels at an address, each with its user id.

    The oldest users come first, so that new ones can't push them past the limit.
    """
    user_id = owners.user_id_of(channels.c.owner_id)
    query = _ALL.where(
        channels.c.address_key == address_key,
        channels.c.is_confirmed,
        _ADDRESS_SUPPRESSION.is_(None),
        sa.func.substr(user_id, 1, len(unless_user_starts)) != unless_user_starts,
    )
    rows = tx.execute(query.order_by(channels.c.owner_id).limit(limit)).all()
    return [(owners.user_of(tx, row.owner_id), _from_row(row)) for row in rows]


_HAS_MADE_ANY = sa.select(schema.owners.c.owner_id).where(
    schema.owners.c.user_id == sa.bindparam("user"), schema.owners.c.channels_made > 0
)


def active_ids(tx: Transaction, user_id: str) -> set[int] | None:
    """The ids of the user's active channels, or None if they have never made a channel."""
    owner_id = tx.scalar(_HAS_MADE_ANY, {"user": user_id})
    if owner_id is None:
        return None
    return {channel_id for _, _, channel_id in active_of_owners(tx, [owner_id])}


def search(tx: Transaction, user_id: str, page: paging.PageRequest) -> paging.Page[Channel]:
    query = _ALL.where(channels.c.owner_id == owners.id_of(user_id))
    return paging.fetch(tx, query, [channels.c.channel_id], page, _from_row)


def save(tx: Transaction, channel: Channel) -> None:
    cells = asdict(channel) | {"is_gone": channel.suppression == Suppression.GONE}
    bulk.upsert(tx, channels.c, [[cells[column.name] for column in channels.c]])


def set_secret(tx: Transaction, channel: Channel) -> None:
    found = _has_id(channel.owner_id, channel.channel_id)
    tx.execute(sa.update(channels).where(found).values(secret=channel.secret))


def mark_gone(tx: Transaction, channel: Channel) -> None:
    found = _has_id(channel.owner_id, channel.channel_id)
    tx.execute(sa.update(channels).where(found).values(is_gone=True))


def delete(tx: Transaction, channel: Channel) -> None:
    tx.execute(sa.delete(channels).where(_has_id(channel.owner_id, channel.channel_id)))


def take_from_others(tx: Transaction, channel: Channel) -> None:
    """Deletes other users' channels at this address. Of two who add it at once, the later wins."""
    owners_differ = channels.c.owner_id != channel.owner_id
    locks.hold(tx, f"address {channel.address_key}")
    tx.execute(
        sa.delete(channels).where(channels.c.address_key == channel.address_key, owners_differ)
    )
