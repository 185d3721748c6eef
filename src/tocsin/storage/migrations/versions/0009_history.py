"""Keeps a history of prices."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "price_samples",
        sa.Column("batch_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("partition", sa.Integer, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("samples", sa.Text, nullable=False),
        sa.Column("due_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("batch_id", name="price_samples_pkey"),
    )
    op.create_index("price_samples_by_partition", "price_samples", ["partition", "batch_id"])
    op.create_table(
        "price_history",
        sa.Column("symbol_id", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("width", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("starts_at", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("closed_at", sa.BigInteger, nullable=False),
        sa.Column("low", sa.Double, nullable=False),
        sa.Column("high", sa.Double, nullable=False),
        sa.Column("close", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("symbol_id", "width", "starts_at", name="price_history_pkey"),
    )
    op.create_index("price_history_by_age", "price_history", ["width", "starts_at"])
