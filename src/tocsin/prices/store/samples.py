"""Prices on their way from the recorder to the history.

The recorder only appends a row for each partition, since fires wait for its transaction.

Releases before schema 0014 append to `price_samples` instead, as JSON, and go on doing so while
they are being replaced. Those samples are the older, and so are taken first.
"""

from collections.abc import Collection
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import numpy as np
import sqlalchemy as sa

from tocsin.prices.kernel.packed import Packed
from tocsin.prices.kernel.points import starts_run
from tocsin.prices.kernel.quote_arrays import SAMPLE
from tocsin.prices.rules import ids
from tocsin.prices.store import packed_rows
from tocsin.storage.schema import price_samples, sample_batches
from tocsin.storage.sql.database import Transaction

_MAX_BATCHES = 10_000
_json_decoder = msgspec.json.Decoder(list[tuple[int, int, float]])
_c = sample_batches.c


class Waiting(NamedTuple):
    """A summary of one partition's samples."""

    partition: int
    size: int
    first_batch_id: int
    due_at: int | None


def add(tx: Transaction, samples: Packed) -> None:
    """`samples` are in order of symbol id."""
    partitions = samples["symbol_id"] >> ids.LOW_BITS
    firsts, sizes = packed_rows.runs(starts_run(partitions))
    packed_rows.insert(tx, sample_batches, samples, sizes, partition=partitions[firsts], size=sizes)


def waiting(tx: Transaction) -> list[Waiting]:
    summary = (sa.func.sum(_c.size), sa.func.min(_c.batch_id), sa.func.min(_c.due_at))
    query = sa.select(_c.partition, *summary).group_by(_c.partition)
    return [Waiting(*row) for row in tx.execute(query)]


def left_by_older_releases(tx: Transaction) -> list[int]:
    """The partitions that have such samples."""
    return list(tx.scalars(sa.select(price_samples.c.partition).distinct()))


def set_due(tx: Transaction, batch_ids: Collection[int], due_at: int) -> None:
    """Skips any batch that another worker is setting or taking."""
    free = sa.select(_c.batch_id).where(_c.batch_id.in_(batch_ids), _c.due_at.is_(None))
    chosen = _c.batch_id.in_(free.with_for_update(skip_locked=True))
    tx.execute(sa.update(sample_batches).where(chosen).values(due_at=due_at))


def take(tx: Transaction, partition: int, most: int) -> tuple[Packed, bool]:
    """Deletes and returns about `most` of the oldest samples, and whether more may be left."""
    batches, _ = _take_batches(tx, price_samples, partition, most)
    if batches:
        older = [sample for batch in batches for sample in _json_decoder.decode(batch.samples)]
        return np.array(older, SAMPLE), True
    batches, has_more = _take_batches(tx, sample_batches, partition, most)
    return packed_rows.joined(((b.format, b.records) for b in batches), SAMPLE), has_more


def _take_batches(
    tx: Transaction, table: sa.Table, partition: int, most: int
) -> tuple[list[sa.Row[*tuple[Any, ...]]], bool]:
    own, batch_id = table.c.partition == partition, table.c.batch_id
    query = sa.select(batch_id, table.c.size).where(own).order_by(batch_id).limit(_MAX_BATCHES)
    batches = tx.execute(query).all()
    ahead = accumulate((size for _, size in batches), initial=0)
    chosen = [batch.batch_id for batch, n in zip(batches, ahead, strict=False) if n < most]
    if not chosen:
        return [], False
    removal = sa.delete(table).where(own, batch_id <= chosen[-1]).returning(table)
    taken = sorted(tx.execute(removal), key=lambda batch: batch.batch_id)
    return taken, len(chosen) < len(batches) or len(batches) == _MAX_BATCHES
