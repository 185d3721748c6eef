"""Partitions the largest tables by owner on PostgreSQL, and remembers what has been imported."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_PARTS = 8


def upgrade() -> None:
    op.create_table(
        "imported",
        sa.Column("owner_id", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("owner_id", "key", name="imported_pkey"),
    )
    op.create_index(
        "outbox_by_partition", "outbox", ["partition", "subject_id", "topic", "version"]
    )
    if op.get_bind().dialect.name == "postgresql":
        for table in ("alerts", "fires"):
            _partition(table)


def _partition(table: str) -> None:
    """Copies the rows, under a lock that holds off readers and writers until the commit."""
    described = sa.text(
        "SELECT pg_get_indexdef(indexrelid), pg_get_constraintdef(c.oid) FROM pg_index "
        "LEFT JOIN pg_constraint AS c ON conindid = indexrelid "
        "WHERE indrelid = CAST(:table AS regclass)"
    )
    indexes = op.get_bind().execute(described, {"table": table}).all()
    op.execute(f"ALTER TABLE {table} RENAME TO whole")
    op.execute(f"CREATE TABLE {table} (LIKE whole INCLUDING DEFAULTS) PARTITION BY HASH (owner_id)")
    for part in range(_PARTS):
        op.execute(
            f"CREATE TABLE {table}_part_{part} PARTITION OF {table} "
            f"FOR VALUES WITH (MODULUS {_PARTS}, REMAINDER {part})"
        )
    op.execute(f"INSERT INTO {table} SELECT * FROM whole")
    op.execute("DROP TABLE whole")
    for index, key in indexes:
        statement = f"ALTER TABLE {table} ADD CONSTRAINT {table}_pkey {key}" if key else index
        op.get_bind().exec_driver_sql(statement)
