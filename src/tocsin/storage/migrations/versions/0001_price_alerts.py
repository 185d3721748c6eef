"""Price alerts: owners, symbols, alerts, fires, and what keeps the index true."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _create(name: str, key: list[str], required: dict[str, Any], optional: dict[str, Any]) -> None:
    op.create_table(
        name,
        *(sa.Column(c, kind, nullable=False, autoincrement=False) for c, kind in required.items()),
        *(sa.Column(c, kind) for c, kind in optional.items()),
        sa.PrimaryKeyConstraint(*key, name=f"{name}_pkey"),
    )


def upgrade() -> None:
    _create("store", ["store_id"], {"store_id": sa.Text, "partitions": sa.Integer}, {})

    op.create_table(
        "owners",
        sa.Column("owner_id", sa.Integer, primary_key=True),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("alerts_made", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("owners_by_user", "owners", ["user_id"], unique=True)

    _create(
        "idempotency_keys",
        ["owner_id", "key"],
        {
            "owner_id": sa.Integer,
            "key": sa.Text,
            "fingerprint": sa.Text,
            "subject_id": sa.BigInteger,
            "created_at": sa.BigInteger,
        },
        {},
    )
    op.create_index("idempotency_keys_by_age", "idempotency_keys", ["created_at"])

    _create(
        "outbox",
        ["subject_id", "topic", "version"],
        {
            "subject_id": sa.BigInteger,
            "topic": sa.Text,
            "version": sa.Integer,
            "partition": sa.Integer,
            "payload": sa.JSON,
            "due_at": sa.BigInteger,
        },
        {},
    )
    op.create_index("outbox_by_due", "outbox", ["due_at"])

    _create(
        "cursors",
        ["partition"],
        {"partition": sa.Integer, "generation": sa.BigInteger, "entry": sa.BigInteger},
        {},
    )
    _create(
        "positions",
        ["partition", "source"],
        {"partition": sa.Integer, "source": sa.Text, "position": sa.Text},
        {},
    )

    _create(
        "symbols",
        ["symbol_id"],
        {
            "symbol_id": sa.BigInteger,
            "symbol": sa.Text,
            "folded_symbol": sa.Text,
            "folded_name": sa.Text,
            "version": sa.Integer,
            "allow_non_positive": sa.Boolean,
            "created_at": sa.BigInteger,
        },
        {
            "asset_type": sa.Text,
            "name": sa.Text,
            "url": sa.Text,
            "currency": sa.Text,
            "tick_size": sa.Double,
        },
    )
    op.create_index("symbols_by_symbol", "symbols", ["symbol"], unique=True)
    op.create_index("symbols_by_folded_symbol", "symbols", ["folded_symbol"])
    op.create_index("symbols_by_age", "symbols", ["created_at", "symbol_id"])

    _create(
        "quotes",
        ["symbol_id"],
        {
            "symbol_id": sa.BigInteger,
            "price": sa.Double,
            "clock": sa.BigInteger,
            "seq": sa.BigInteger,
            "ticks": sa.BigInteger,
        },
        {},
    )

    _create(
        "alerts",
        ["owner_id", "alert_id"],
        {
            "owner_id": sa.Integer,
            "alert_id": sa.BigInteger,
            "version": sa.Integer,
            "symbol_id": sa.BigInteger,
            "condition": sa.Text,
            "type": sa.Text,
            "fire_if_met": sa.Boolean,
            "asset_type": sa.Text,
            "status": sa.Text,
            "epoch": sa.BigInteger,
            "created_at": sa.BigInteger,
            "updated_at": sa.BigInteger,
        },
        {
            "target_price": sa.Double,
            "cooldown_sec": sa.Integer,
            "retrace_pct": sa.Double,
            "note": sa.Text,
            "phase": sa.Text,
            "cooldown_ends": sa.BigInteger,
            "last_fired_at": sa.BigInteger,
        },
    )
    active = sa.text("status IN ('armed', 'cooldown')")
    op.create_index(
        "active_alerts_by_symbol",
        "alerts",
        ["symbol_id", "alert_id"],
        postgresql_where=active,
        sqlite_where=active,
    )

    _create(
        "fires",
        ["owner_id", "alert_id", "epoch"],
        {
            "owner_id": sa.Integer,
            "alert_id": sa.BigInteger,
            "epoch": sa.BigInteger,
            "fire_id": sa.Text,
            "symbol": sa.Text,
            "condition": sa.Text,
            "fired_at": sa.BigInteger,
            "recorded_at": sa.BigInteger,
        },
        {
            "target_price": sa.Double,
            "crossed_price": sa.Double,
            "currency": sa.Text,
            "note": sa.Text,
        },
    )
    op.create_index("fires_by_time", "fires", ["owner_id", "fired_at", "alert_id", "epoch"])
