"""Finds the alerts whose symbols' stored clocks have reached their `expires_at`."""

from collections.abc import Collection

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from tocsin.prices.store import quotes as quote_store
from tocsin.storage.schema import ALERT_MAY_EXPIRE, alerts, quotes, spills
from tocsin.storage.sql import json_rows
from tocsin.storage.sql.database import Transaction

_WITH_ANY_BY = (
    sa.select(alerts.c.band_id)
    .where(alerts.c.band_id.between(sa.bindparam("first"), sa.bindparam("last")))
    .where(alerts.c.expires_at <= sa.bindparam("clock"), ALERT_MAY_EXPIRE)
    .distinct()
)
_CLOCKS = json_rows.table(quotes.c["symbol_id", "clock"])
_ONE_DUE = (
    sa.select(alerts.c.expires_at)
    .where(alerts.c.band_id == _CLOCKS.c.symbol_id, alerts.c.expires_at <= _CLOCKS.c.clock)
    .where(ALERT_MAY_EXPIRE)
    .order_by(alerts.c.expires_at)
    .limit(1)
)
_DUE = sa.select(_CLOCKS).where(_ONE_DUE.scalar_subquery().is_not(None))


def candidates(tx: Transaction, band_ids: NDArray[np.int64], clock: int) -> list[int]:
    """Those of these sorted bands that have an alert which expires by `clock`.

    Given the latest of their clocks, that rules out nearly all, with no lookup for each.
    """
    asked = {"first": int(band_ids[0]), "last": int(band_ids[-1]), "clock": clock}
    found = np.array(tx.scalars(_WITH_ANY_BY, asked).all(), np.int64)
    return list(found[band_ids[band_ids.searchsorted(found)] == found].tolist())


def clocks_of_due(tx: Transaction, band_ids: Collection[int]) -> dict[int, int]:
    """The stored clocks of those bands that have an expired alert."""
    clocks = [(band_id, q.clock) for band_id, q in quote_store.with_ids(tx, band_ids).items()]
    return dict(tx.execute(_DUE, {"rows": clocks}).all()) if clocks else {}


def lock_some(tx: Transaction, band_id: int, clock: int, limit: int) -> list[int]:
    """Locks expired alerts, unless the band has spills: those may hold fires that were in time."""
    query = sa.select(alerts.c.alert_id).where(
        alerts.c.band_id == band_id,
        alerts.c.expires_at <= clock,
        ALERT_MAY_EXPIRE,
        ~sa.exists().where(spills.c.band_id == band_id),
    )
    return list(tx.scalars(query.limit(limit).with_for_update(of=alerts, skip_locked=True)))
