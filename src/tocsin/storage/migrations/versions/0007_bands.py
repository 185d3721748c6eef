"""Hot symbols and their bands, and the bursts that are set aside."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "hot_symbols",
        sa.Column("symbol_id", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("wanted", sa.Integer, nullable=False),
        sa.Column("hot_at", sa.BigInteger, nullable=False),
        *(sa.Column(c, sa.Boolean, nullable=False) for c in ("is_pinned", "is_settled")),
        *(sa.Column(c, sa.JSON, nullable=False) for c in ("band_ids", "edges")),
        sa.PrimaryKeyConstraint("symbol_id", name="hot_symbols_pkey"),
    )
    op.create_table(
        "spills",
        *(sa.Column(c, sa.BigInteger, nullable=False) for c in ("band_id", "entry")),
        sa.Column("changes", sa.Text, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("band_id", "entry", name="spills_pkey"),
    )
    op.add_column("symbols", sa.Column("band_of", sa.BigInteger))
    _partial("bands_by_symbol", "symbols", ["band_of"], "band_of IS NOT NULL")

    op.drop_index("active_alerts_by_symbol")
    op.add_column("alerts", sa.Column("band_id", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE alerts SET band_id = symbol_id")
    is_active = "status IN ('armed', 'cooldown')"
    _partial("active_alerts_by_band", "alerts", ["band_id", "alert_id"], is_active)
    # An earlier release would make alerts that are in no band.
    op.execute(f"UPDATE store SET needs = '{revision}'")


def _partial(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(
        name, table, columns, postgresql_where=sa.text(where), sqlite_where=sa.text(where)
    )
