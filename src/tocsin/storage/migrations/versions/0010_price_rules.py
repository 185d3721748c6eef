"""Percent targets, stock, expiry, held ticks and splits."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_ACTIVE = "('armed', 'cooldown')"
_PARTIAL_INDEXES = (
    ("idle_alerts_by_symbol", "alerts", ["symbol_id"], f"status NOT IN {_ACTIVE}"),
    (
        "expiring_alerts",
        "alerts",
        ["band_id", "expires_at"],
        f"expires_at IS NOT NULL AND status IN {_ACTIVE}",
    ),
    ("pending_splits", "splits", ["effective_at"], "applied_at IS NULL"),
)


def upgrade() -> None:
    op.add_column("symbols", sa.Column("max_jump_pct", sa.Double))
    op.add_column("alerts", sa.Column("change_pct", sa.Double))
    op.add_column("alerts", sa.Column("expires_at", sa.BigInteger))
    for table, name, kind in (
        ("alerts", "target_set_at", sa.BigInteger()),
        ("quotes", "held_price", sa.Double()),
        ("quotes", "held_age", sa.BigInteger()),
        ("quotes", "flags", sa.BigInteger()),
        ("quotes", "price_age", sa.BigInteger()),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default="0"))
    op.create_table(
        "splits",
        sa.Column("symbol_id", sa.BigInteger, nullable=False, autoincrement=False),
        *(sa.Column(c, sa.Text, nullable=False) for c in ("split_id", "ratio")),
        *(sa.Column(c, sa.BigInteger, nullable=False) for c in ("effective_at", "created_at")),
        sa.Column("applied_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("symbol_id", "split_id", name="splits_pkey"),
    )
    for name, table, columns, text in _PARTIAL_INDEXES:
        where = sa.text(text)
        op.create_index(name, table, columns, postgresql_where=where, sqlite_where=where)
    # An earlier release would fire alerts that have expired.
    op.execute(f"UPDATE store SET needs = '{revision}'")
