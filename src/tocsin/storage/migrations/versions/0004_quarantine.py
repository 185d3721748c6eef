"""Streams: the records that couldn't be read."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "quarantine",
        *(
            sa.Column(c, sa.Text, nullable=False)
            for c in ("source", "sequence", "reason", "detail")
        ),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        *(sa.Column(c, sa.BigInteger, nullable=False) for c in ("arrived_at", "created_at")),
        sa.PrimaryKeyConstraint("source", "sequence", name="quarantine_pkey"),
    )
    op.create_index("quarantine_by_age", "quarantine", ["created_at"])
