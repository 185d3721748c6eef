"""Packed quotes and history, and an index of alerts by when they expire.

No row is moved: what is in `quotes`, `price_samples` and `price_history` is read where it lies. So
this takes no longer for a long history, and the release before goes on running. That release can't
read the new tables, so the first rebuild of the index sets `store.needs`.
"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    _create_packed("quote_pages", [_key("first_id")], _required("most_ticks"))
    _create_packed(
        "sample_batches",
        [_serial("batch_id")],
        _required("partition", sa.Integer()),
        _required("size", sa.Integer()),
        sa.Column("due_at", sa.BigInteger),
    )
    op.create_index("sample_batches_by_partition", "sample_batches", ["partition", "batch_id"])
    _create_packed(
        "recent_points",
        [_serial("batch_id")],
        _required("first_id"),
        _required("size", sa.Integer()),
        _required("due_at"),
    )
    op.create_index("recent_points_by_page", "recent_points", ["first_id"])
    op.create_index("recent_points_by_turn", "recent_points", ["due_at", "first_id"])
    _create_packed("price_minutes", [_key("symbol_id"), _key("starts_at")])
    op.create_index("price_minutes_by_age", "price_minutes", ["starts_at"])
    if _is_postgresql():
        # With room beside it for its next version, a page is updated with no new index entry.
        op.execute("ALTER TABLE quote_pages SET (fillfactor = 50)")

    where = sa.text("expires_at IS NOT NULL AND status IN ('armed', 'cooldown')")
    op.create_index(
        "alerts_by_expiry",
        "alerts",
        ["expires_at", "band_id"],
        postgresql_where=where,
        sqlite_where=where,
    )


def _create_packed(name: str, keys: list[sa.Column[int]], *others: sa.Column[int]) -> None:
    op.create_table(
        name,
        *keys,
        *others,
        _required("format", sa.Integer()),
        sa.Column("records", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint(*(key.name for key in keys), name=f"{name}_pkey"),
    )
    if _is_postgresql():
        # Records stay in their row if they fit a block, and are never compressed, which is slow.
        op.execute(f"ALTER TABLE {name} ALTER records SET STORAGE EXTERNAL")
        op.execute(f"ALTER TABLE {name} SET (toast_tuple_target = 8160)")


def _key(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, autoincrement=False)


def _serial(name: str) -> sa.Column[int]:
    return _required(name, sa.BigInteger().with_variant(sa.Integer, "sqlite"))


def _required(name: str, kind: sa.Integer | None = None) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger() if kind is None else kind, nullable=False)


def _is_postgresql() -> bool:
    return op.get_bind().dialect.name == "postgresql"
