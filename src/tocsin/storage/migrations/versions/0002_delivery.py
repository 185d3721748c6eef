"""Delivery: channels, preferences, suppressions, and what is owed to whom."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(c, kind, nullable=False, autoincrement=False) for c, kind in kinds.items()]


def _optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, server_default="0")


def _create(name: str, key: list[str], *columns: sa.Column[Any]) -> None:
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"{name}_pkey"))


def upgrade() -> None:
    op.add_column("owners", _count("channels_made"))
    op.add_column("alerts", sa.Column("channel_ids", sa.JSON))

    _create(
        "preferences",
        ["owner_id"],
        *_required(owner_id=sa.Integer, timezone=sa.Text, digest_time=sa.Text),
        *_optional(quiet_start=sa.Text, quiet_end=sa.Text),
    )

    _create(
        "channels",
        ["owner_id", "channel_id"],
        *_required(owner_id=sa.Integer, channel_id=sa.BigInteger, kind=sa.Text),
        *_required(address=sa.Text, address_key=sa.Text, created_at=sa.BigInteger),
        *_required(is_confirmed=sa.Boolean, is_gone=sa.Boolean),
        *_optional(platform=sa.Text, secret=sa.Text, confirmation_sent_at=sa.BigInteger),
        _count("wrong_codes"),
    )
    op.create_index("channels_by_address", "channels", ["address_key"])

    _create(
        "suppressions",
        ["address_key"],
        *_required(address_key=sa.Text, reason=sa.Text, created_at=sa.BigInteger),
    )

    _create("allowances", ["name"], *_required(name=sa.Text, ends_at=sa.BigInteger), _count("used"))
    op.create_index("allowances_by_end", "allowances", ["ends_at"])

    _create(
        "deliveries",
        ["owner_id", "number"],
        *_required(owner_id=sa.Integer, number=sa.BigInteger, kind=sa.Text, priority=sa.Text),
        *_required(events=sa.Text, status=sa.Text, created_at=sa.BigInteger),
        *_optional(channel_id=sa.BigInteger, due_at=sa.BigInteger, lease=sa.Text),
        *_optional(last_error=sa.Text, sent_at=sa.BigInteger),
        _count("attempts"),
        _count("unknown_outcomes"),
    )
    op.create_index("deliveries_by_time", "deliveries", ["owner_id", "created_at", "number"])
    for name, columns, where in [
        ("owed_deliveries", ["kind", "priority", "due_at"], sa.text("due_at IS NOT NULL")),
        ("failed_deliveries", ["created_at"], sa.text("status = 'failed'")),
    ]:
        op.create_index(name, "deliveries", columns, postgresql_where=where, sqlite_where=where)
