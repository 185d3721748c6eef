"""What checkpoints keep in SQL: quotes, and how far each source has been taken."""

from collections.abc import Mapping

import sqlalchemy as sa

from tocsin.prices.records import Quote
from tocsin.prices.store.symbols import in_partition
from tocsin.storage import bulk
from tocsin.storage.database import Transaction
from tocsin.storage.schema import positions, quotes


def save(tx: Transaction, latest: Mapping[int, Quote]) -> None:
    bulk.upsert(tx, quotes, ((symbol_id, *quote) for symbol_id, quote in latest.items()))


def page_of_partition(
    tx: Transaction, limit: int, after: tuple[int, Quote] | None, partition: int
) -> list[tuple[int, Quote]]:
    query = sa.select(quotes).where(in_partition(quotes.c.symbol_id, partition))
    if after is not None:
        query = query.where(quotes.c.symbol_id > after[0])
    rows = tx.execute(query.order_by(quotes.c.symbol_id).limit(limit))
    return [(symbol_id, Quote(*quote)) for symbol_id, *quote in rows]


def save_positions(tx: Transaction, reached: Mapping[tuple[int, str], str]) -> None:
    """`reached` is by partition and source."""
    bulk.upsert(tx, positions, ((*key, position) for key, position in reached.items()))


def read_positions(tx: Transaction, partition: int) -> dict[str, str]:
    rows = tx.execute(sa.select(positions).where(positions.c.partition == partition))
    return {row.source: row.position for row in rows}
