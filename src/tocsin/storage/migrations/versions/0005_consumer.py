"""The long-running consumer's leases, and a way for a release to run on a later one's schema."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "shard_leases",
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("taken_through", sa.Text),
        sa.Column("is_drained", sa.Boolean, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("held_until", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("source", name="shard_leases_pkey"),
    )
    op.add_column("store", sa.Column("needs", sa.Text, nullable=False, server_default=revision))
