"""Job alerts: jobs, their postings, distinct queries, alerts, matches and digests."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Big = sa.BigInteger


def _columns(required: dict[str, Any], **optional: Any) -> list[sa.Column[Any]]:
    return [
        sa.Column(name, kind, nullable=name in optional, autoincrement=False)
        for name, kind in (required | optional).items()
    ]


def _serial(name: str) -> sa.Column[int]:
    return sa.Column(name, Big().with_variant(sa.Integer, "sqlite"), autoincrement=True)


def _create(name: str, key: list[str], *columns: sa.Column[Any], **options: Any) -> sa.Table:
    constraint = sa.PrimaryKeyConstraint(*key, name=f"{name}_pkey")
    return op.create_table(name, *columns, constraint, **options)


def _index_where_given(name: str, table: str, column: str) -> None:
    where = sa.text(f"{column} IS NOT NULL")
    op.create_index(name, table, [column], postgresql_where=where, sqlite_where=where)


def upgrade() -> None:
    job = {"job_id": sa.Text, "version_class": sa.Integer}
    state = {"is_closed": sa.Boolean, "updated_at": Big}
    columns = _columns(job | state, expires_at=Big, clone_key=sa.Text, listing=sa.Text)
    _create("jobs", ["job_id"], *columns)

    columns = _columns(job | {"notifies": sa.Boolean, "content": sa.Text, "created_at": Big})
    _create("postings", ["posting_id"], _serial("posting_id"), *columns, sqlite_autoincrement=True)
    op.create_index("postings_by_job", "postings", ["job_id", "version_class"], unique=True)
    op.create_index("postings_by_age", "postings", ["created_at", "posting_id"])

    columns = _columns({"fingerprint": sa.Text, "content": sa.Text})
    _create("queries", ["query_id"], _serial("query_id"), *columns, sqlite_autoincrement=True)
    op.create_index("queries_by_fingerprint", "queries", ["fingerprint"], unique=True)

    alert = {"owner_id": sa.Integer, "alert_id": Big}
    rule = {"search": sa.JSON, "query_id": Big, "frequency": sa.Text, "status": sa.Text}
    times = {"after_posting": Big, "created_at": Big, "updated_at": Big}
    optional = {"name": sa.Text, "confirm_by": Big, "timezone": sa.Text, "last_sent_at": Big}
    _create(
        "job_alerts",
        list(alert),
        *_columns(alert | rule | times, **optional),
        sa.Column("mails_that_day", sa.Integer, nullable=False, server_default="0"),
        sa.Column("waits_until", Big, nullable=False, server_default="0"),
    )
    op.create_index("job_alerts_by_query", "job_alerts", ["query_id"])
    _index_where_given("unconfirmed_job_alerts", "job_alerts", "confirm_by")

    match = alert | {"posting_id": Big}
    found = {"why": sa.Text, "matched_at": Big}
    columns = _columns(match | found, due_at=Big, digest=Big, skipped_because=sa.Text)
    _create("matches", list(match), *columns)
    op.create_index("matches_by_posting", "matches", ["posting_id"])
    _index_where_given("pending_matches", "matches", "due_at")

    latest = {"owner_id": sa.Integer, "digest": Big, "daily": sa.Text, "weekly": sa.Text}
    _create("digests", ["owner_id"], *_columns(latest))

    progress = {"id": sa.Integer, "watermark": Big, "due_at": Big, "missing": Big}
    reconciliation = _create("reconciliation", ["id"], *_columns(progress))
    op.bulk_insert(reconciliation, [dict.fromkeys(progress, 0)])
