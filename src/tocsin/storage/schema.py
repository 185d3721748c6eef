"""The tables as the latest migration leaves them. A test holds the two together.

Times are microseconds since the epoch. Prices are doubles, which hold 15 digits exactly. Every
table that grows with users starts its key with `owner_id`, so that it can be partitioned or
distributed on that column. On PostgreSQL, `alerts` and `fires` are partitioned by its hash.
"""

from typing import Any

import sqlalchemy as sa

from tocsin.times import EARLIEST

metadata = sa.MetaData(naming_convention={"pk": "%(table_name)s_pkey"})


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _serial(name: str) -> sa.Column[int]:
    """Rising, and never given twice. SQLite does that only for a plain INTEGER."""
    return sa.Column(name, sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, server_default="0")


def _filled(name: str, default: int) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default=str(default))


def _partial(name: str, *columns: str, where: sa.TextClause) -> sa.Index:
    """The condition is text, since SQLite uses such an index only for a query that repeats it."""
    return sa.Index(name, *columns, postgresql_where=where, sqlite_where=where)


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


# One row: what was fixed when the store was made.
store = sa.Table(
    "store",
    metadata,
    _key("store_id", sa.Text),
    _required("partitions", sa.Integer),
    # A release can run if it knows this revision. A migration that would break older ones sets it.
    sa.Column("needs", sa.Text, nullable=False, server_default="0005"),
)

owners = sa.Table(
    "owners",
    metadata,
    sa.Column("owner_id", sa.Integer, primary_key=True),
    _required("user_id", sa.Text),
    _required("alerts_made", sa.BigInteger),
    _required("created_at", sa.BigInteger),
    _count("channels_made"),
    sa.Index("owners_by_user", "user_id", unique=True),
    sqlite_autoincrement=True,
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    _key("owner_id", sa.Integer),
    _key("key", sa.Text),
    _required("fingerprint", sa.Text),
    _required("subject_id", sa.BigInteger),
    _required("created_at", sa.BigInteger),
    sa.Index("idempotency_keys_by_age", "created_at"),
)

# A hash for each alert that an import has made, so that another run passes over it.
imported = sa.Table("imported", metadata, _key("owner_id", sa.Integer), _key("key", sa.Text))

# What Redis still has to be told.
outbox = sa.Table(
    "outbox",
    metadata,
    _key("subject_id", sa.BigInteger),
    _key("topic", sa.Text),
    _key("version", sa.Integer),
    _required("partition", sa.Integer),
    _required("payload", sa.JSON),
    _required("due_at", sa.BigInteger),
    _filled("created_at", 0),
    sa.Index("outbox_by_due", "due_at"),
    sa.Index("outbox_by_age", "created_at"),
    sa.Index("outbox_by_partition", "partition", "subject_id", "topic", "version"),
)

# How far each partition's stream has been recorded.
cursors = sa.Table(
    "cursors",
    metadata,
    _key("partition", sa.Integer),
    _required("generation", sa.BigInteger),
    _required("entry", sa.BigInteger),
)

# The last record of each tick source whose fires are all recorded.
positions = sa.Table(
    "positions",
    metadata,
    _key("partition", sa.Integer),
    _key("source", sa.Text),
    _required("position", sa.Text),
)

symbols = sa.Table(
    "symbols",
    metadata,
    _key("symbol_id", sa.BigInteger),
    _required("symbol", sa.Text),
    _required("folded_symbol", sa.Text),
    _required("folded_name", sa.Text),
    _required("version", sa.Integer),
    sa.Column("asset_type", sa.Text),
    sa.Column("name", sa.Text),
    sa.Column("url", sa.Text),
    sa.Column("currency", sa.Text),
    sa.Column("tick_size", sa.Double),
    _required("allow_non_positive", sa.Boolean),
    _required("created_at", sa.BigInteger),
    sa.Column("band_of", sa.BigInteger),  # the hot symbol, if this is one of its hidden bands
    sa.Column("max_jump_pct", sa.Double),
    _partial("bands_by_symbol", "band_of", where=sa.text("band_of IS NOT NULL")),
    sa.Index("symbols_by_symbol", "symbol", unique=True),
    sa.Index("symbols_by_folded_symbol", "folded_symbol"),
    sa.Index("symbols_by_age", "created_at", "symbol_id"),
)

# Apart from `symbols`, since only the recorder writes it, and does so all the time.
quotes = sa.Table(
    "quotes",
    metadata,
    _key("symbol_id", sa.BigInteger),
    _required("price", sa.Double),
    _required("clock", sa.BigInteger),
    _required("seq", sa.BigInteger),
    _required("ticks", sa.BigInteger),
    sa.Column("held_price", sa.Double, nullable=False, server_default="0"),
    _filled("held_age", 0),
    _filled("flags", 0),
    # The same as they were at the last checkpoint.
    _filled("base_clock", EARLIEST),
    _filled("base_seq", -1),
    _filled("base_ticks", 0),
)

# Quotes as they were saved, a partition's to a row, until the history has taken them in.
price_samples = sa.Table(
    "price_samples",
    metadata,
    _serial("batch_id"),
    _required("partition", sa.Integer),
    _required("size", sa.Integer),
    _required("samples", sa.Text),
    sa.Column("due_at", sa.BigInteger),
    sa.Index("price_samples_by_partition", "partition", "batch_id"),
)

# Buckets of tick time. `width` is a minute, an hour or a day.
price_history = sa.Table(
    "price_history",
    metadata,
    _key("symbol_id", sa.BigInteger),
    _key("width", sa.BigInteger),
    _key("starts_at", sa.BigInteger),
    _required("closed_at", sa.BigInteger),
    _required("low", sa.Double),
    _required("high", sa.Double),
    _required("close", sa.Double),
    sa.Index("price_history_by_age", "width", "starts_at"),
)

ALERT_IS_ACTIVE = sa.text("status IN ('armed', 'cooldown')")
ALERT_IS_IDLE = sa.text("status NOT IN ('armed', 'cooldown')")
ALERT_MAY_EXPIRE = sa.text("expires_at IS NOT NULL AND status IN ('armed', 'cooldown')")

alerts = sa.Table(
    "alerts",
    metadata,
    _key("owner_id", sa.Integer),
    _key("alert_id", sa.BigInteger),
    _required("version", sa.Integer),
    _required("symbol_id", sa.BigInteger),
    _required("condition", sa.Text),
    sa.Column("target_price", sa.Double),
    _required("type", sa.Text),
    sa.Column("cooldown_sec", sa.Integer),
    sa.Column("retrace_pct", sa.Double),
    _required("fire_if_met", sa.Boolean),
    _required("asset_type", sa.Text),
    sa.Column("note", sa.Text),
    _required("status", sa.Text),
    sa.Column("phase", sa.Text),
    sa.Column("cooldown_ends", sa.BigInteger),
    _required("epoch", sa.BigInteger),
    sa.Column("last_fired_at", sa.BigInteger),
    _required("created_at", sa.BigInteger),
    _required("updated_at", sa.BigInteger),
    sa.Column("channel_ids", sa.JSON(none_as_null=True)),
    _filled("band_id", 0),  # where the index has it: its symbol, unless that is hot
    sa.Column("change_pct", sa.Double),
    _filled("target_set_at", 0),
    sa.Column("expires_at", sa.BigInteger),
    _partial("active_alerts_by_band", "band_id", "alert_id", where=ALERT_IS_ACTIVE),
    _partial("idle_alerts_by_symbol", "symbol_id", where=ALERT_IS_IDLE),
    _partial("expiring_alerts", "band_id", "expires_at", where=ALERT_MAY_EXPIRE),
)

SPLIT_IS_PENDING = sa.text("applied_at IS NULL")

splits = sa.Table(
    "splits",
    metadata,
    _key("symbol_id", sa.BigInteger),
    _key("split_id", sa.Text),
    _required("ratio", sa.Text),  # a fraction
    _required("effective_at", sa.BigInteger),
    _required("created_at", sa.BigInteger),
    sa.Column("applied_at", sa.BigInteger),
    _partial("pending_splits", "effective_at", where=SPLIT_IS_PENDING),
)

hot_symbols = sa.Table(
    "hot_symbols",
    metadata,
    _key("symbol_id", sa.BigInteger),
    _required("wanted", sa.Integer),
    _required("hot_at", sa.BigInteger),
    _required("is_pinned", sa.Boolean),
    _required("is_settled", sa.Boolean),
    _required("band_ids", sa.JSON),
    _required("edges", sa.JSON),
)

# A burst's changes, as the stream had them, until they are recorded.
spills = sa.Table(
    "spills",
    metadata,
    _key("band_id", sa.BigInteger),
    _key("entry", sa.BigInteger),
    _required("changes", sa.Text),
    _required("size", sa.Integer),
    _required("created_at", sa.BigInteger),
)

# A fire copies what it says, since its alert may be edited or deleted afterwards.
fires = sa.Table(
    "fires",
    metadata,
    _key("owner_id", sa.Integer),
    _key("alert_id", sa.BigInteger),
    _key("epoch", sa.BigInteger),
    _required("fire_id", sa.Text),
    _required("symbol", sa.Text),
    _required("condition", sa.Text),
    sa.Column("target_price", sa.Double),
    sa.Column("crossed_price", sa.Double),
    sa.Column("currency", sa.Text),
    sa.Column("note", sa.Text),
    _required("fired_at", sa.BigInteger),
    _required("recorded_at", sa.BigInteger),
    sa.Index("fires_by_time", "owner_id", "fired_at", "alert_id", "epoch"),
    sa.Index("fires_by_age", "recorded_at"),
)

preferences = sa.Table(
    "preferences",
    metadata,
    _key("owner_id", sa.Integer),
    _required("timezone", sa.Text),
    _required("digest_time", sa.Text),
    sa.Column("quiet_start", sa.Text),
    sa.Column("quiet_end", sa.Text),
)

channels = sa.Table(
    "channels",
    metadata,
    _key("owner_id", sa.Integer),
    _key("channel_id", sa.BigInteger),
    _required("kind", sa.Text),
    _required("address", sa.Text),
    _required("address_key", sa.Text),
    sa.Column("platform", sa.Text),
    sa.Column("secret", sa.Text),
    _required("is_confirmed", sa.Boolean),
    _required("is_gone", sa.Boolean),
    sa.Column("confirmation_sent_at", sa.BigInteger),
    _count("wrong_codes"),
    _required("created_at", sa.BigInteger),
    sa.Index("channels_by_address", "address_key"),
)

# Of an address, whoever registers it. These and allowances hold only hashes, and outlive owners.
suppressions = sa.Table(
    "suppressions",
    metadata,
    _key("address_key", sa.Text),
    _required("reason", sa.Text),
    _required("created_at", sa.BigInteger),
)

allowances = sa.Table(
    "allowances",
    metadata,
    _key("name", sa.Text),
    _count("used"),
    _required("ends_at", sa.BigInteger),
    sa.Index("allowances_by_end", "ends_at"),
)

DELIVERY_HAS_FAILED = sa.text("status = 'failed'")

deliveries = sa.Table(
    "deliveries",
    metadata,
    _key("owner_id", sa.Integer),
    _key("number", sa.BigInteger),
    _required("kind", sa.Text),
    _required("priority", sa.Text),
    sa.Column("channel_id", sa.BigInteger),
    _required("events", sa.Text),
    _required("status", sa.Text),
    sa.Column("due_at", sa.BigInteger),
    sa.Column("lease", sa.Text),
    _count("attempts"),
    _count("unknown_outcomes"),
    sa.Column("last_error", sa.Text),
    _required("created_at", sa.BigInteger),
    sa.Column("sent_at", sa.BigInteger),
    sa.Index("deliveries_by_time", "owner_id", "created_at", "number"),
    sa.Index("deliveries_by_age", "created_at"),
    _partial("owed_deliveries", "kind", "priority", "due_at", where=sa.text("due_at IS NOT NULL")),
    _partial("failed_deliveries", "created_at", where=DELIVERY_HAS_FAILED),
)

JOB_IS_CLOSED = sa.text("is_closed")

# Each as it is now. `listing`, and `content` and `why` below, are JSON.
jobs = sa.Table(
    "jobs",
    metadata,
    _key("job_id", sa.Text),
    _required("version_class", sa.Integer),
    _required("is_closed", sa.Boolean),
    _required("updated_at", sa.BigInteger),
    sa.Column("expires_at", sa.BigInteger),
    sa.Column("clone_key", sa.Text),
    sa.Column("listing", sa.Text),
    _partial("closed_jobs", "updated_at", where=JOB_IS_CLOSED),
)

postings = sa.Table(
    "postings",
    metadata,
    _serial("posting_id"),
    _required("job_id", sa.Text),
    _required("version_class", sa.Integer),
    _required("notifies", sa.Boolean),
    _required("content", sa.Text),
    _required("created_at", sa.BigInteger),
    sa.Index("postings_by_job", "job_id", "version_class", unique=True),
    sa.Index("postings_by_age", "created_at", "posting_id"),
    sqlite_autoincrement=True,
)

queries = sa.Table(
    "queries",
    metadata,
    _serial("query_id"),
    _required("fingerprint", sa.Text),
    _required("content", sa.Text),
    sa.Index("queries_by_fingerprint", "fingerprint", unique=True),
    sqlite_autoincrement=True,
)

job_alerts = sa.Table(
    "job_alerts",
    metadata,
    _key("owner_id", sa.Integer),
    _key("alert_id", sa.BigInteger),
    _required("search", sa.JSON),
    _required("query_id", sa.BigInteger),
    _required("frequency", sa.Text),
    _required("status", sa.Text),
    _required("after_posting", sa.BigInteger),
    _required("created_at", sa.BigInteger),
    _required("updated_at", sa.BigInteger),
    sa.Column("name", sa.Text),
    sa.Column("confirm_by", sa.BigInteger),
    sa.Column("timezone", sa.Text),
    sa.Column("last_sent_at", sa.BigInteger),
    _count("mails_that_day"),
    _filled("waits_until", 0),
    sa.Index("job_alerts_by_query", "query_id"),
    _partial("unconfirmed_job_alerts", "confirm_by", where=sa.text("confirm_by IS NOT NULL")),
)

matches = sa.Table(
    "matches",
    metadata,
    _key("owner_id", sa.Integer),
    _key("alert_id", sa.BigInteger),
    _key("posting_id", sa.BigInteger),
    _required("why", sa.Text),
    _required("matched_at", sa.BigInteger),
    sa.Column("due_at", sa.BigInteger),
    sa.Column("digest", sa.BigInteger),
    sa.Column("skipped_because", sa.Text),
    sa.Index("matches_by_posting", "posting_id"),
    _partial("pending_matches", "due_at", where=sa.text("due_at IS NOT NULL")),
)

# A person's latest digest, and the last daily and weekly windows that they have had one for.
digests = sa.Table(
    "digests",
    metadata,
    _key("owner_id", sa.Integer),
    _required("digest", sa.BigInteger),
    _required("daily", sa.Text),
    _required("weekly", sa.Text),
)

# One row.
reconciliation = sa.Table(
    "reconciliation",
    metadata,
    _key("id", sa.Integer),
    _required("watermark", sa.BigInteger),
    _required("due_at", sa.BigInteger),
    _required("missing", sa.BigInteger),
)

# Records of a stream that couldn't be read, in whole or in part.
quarantine = sa.Table(
    "quarantine",
    metadata,
    _key("source", sa.Text),
    _key("sequence", sa.Text),
    _required("reason", sa.Text),
    _required("detail", sa.Text),
    _required("payload", sa.LargeBinary),
    _required("arrived_at", sa.BigInteger),
    _required("created_at", sa.BigInteger),
    sa.Index("quarantine_by_age", "created_at"),
)

shard_leases = sa.Table(
    "shard_leases",
    metadata,
    _key("source", sa.Text),
    sa.Column("taken_through", sa.Text),
    _required("is_drained", sa.Boolean),
    sa.Column("holder", sa.Text),
    _required("held_until", sa.BigInteger),
)

replay_points = sa.Table(
    "replay_points",
    metadata,
    _key("source", sa.Text),
    _required("sequence", sa.Text),
    _required("saved_at", sa.BigInteger),
)
