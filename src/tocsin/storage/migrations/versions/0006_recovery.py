"""What a replay of the stream needs, and the indexes for retention."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_NEVER_QUOTED = {"base_clock": "-8520336000000000", "base_seq": "-1", "base_ticks": "0"}


def upgrade() -> None:
    for name, default in _NEVER_QUOTED.items():
        op.add_column(
            "quotes", sa.Column(name, sa.BigInteger, nullable=False, server_default=default)
        )
    op.execute("UPDATE quotes SET base_clock = clock, base_seq = seq, base_ticks = ticks")
    op.add_column(
        "outbox", sa.Column("created_at", sa.BigInteger, nullable=False, server_default="0")
    )
    op.execute("UPDATE outbox SET created_at = due_at")
    op.create_table(
        "replay_points",
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("sequence", sa.Text, nullable=False),
        sa.Column("saved_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("source", name="replay_points_pkey"),
    )
    op.create_index("outbox_by_age", "outbox", ["created_at"])
    op.create_index("fires_by_age", "fires", ["recorded_at"])
    op.create_index("deliveries_by_age", "deliveries", ["created_at"])
    is_closed = sa.text("is_closed")
    op.create_index(
        "closed_jobs", "jobs", ["updated_at"], postgresql_where=is_closed, sqlite_where=is_closed
    )
