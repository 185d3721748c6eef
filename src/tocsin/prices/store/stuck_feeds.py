"""Symbols whose new ticks are being dropped as duplicates."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa

from tocsin.prices.rules.quote import StuckSeq
from tocsin.prices.store.quotes import QuoteJoin
from tocsin.storage.schema import stuck_feeds, symbols
from tocsin.storage.sql import bulk
from tocsin.storage.sql.database import Transaction
from tocsin.times import HOUR

_c = stuck_feeds.c
_KEPT_FOR = HOUR  # after which the feed counts as restarted, and so is no longer stuck
_QUOTES = QuoteJoin(stuck_feeds.join(symbols, symbols.c.symbol_id == _c.symbol_id), _c.symbol_id)
_NOTICED = (
    sa.select(symbols.c.symbol, _c.last_seq, _c.dropped_seq, *_QUOTES.columns)
    .select_from(_QUOTES.tables)
    .order_by(_c.symbol_id)
)


class StuckFeed(NamedTuple):
    symbol: str
    last_seq: int
    dropped_seq: int

    def __str__(self) -> str:
        return (
            f"New ticks of {self.symbol} are dropped as duplicates: the latest had seq "
            f"{self.dropped_seq}, and an earlier one had {self.last_seq}. "
            'PUT the symbol with {"last_seq": null}, and the next one counts.'
        )


def save(tx: Transaction, found: Iterable[StuckSeq], now: int) -> None:
    bulk.upsert(tx, _c, ((*each, now) for each in sorted(found)))


def current(tx: Transaction, now: int, limit: int, symbol: str | None = None) -> list[StuckFeed]:
    """The symbols that were stuck in the last hour, and have accepted no numbered tick since."""
    query = _NOTICED.where(_c.noticed_at > now - _KEPT_FOR)
    if symbol is not None:
        query = query.where(symbols.c.symbol == symbol)
    found = ((row, _QUOTES.quote_in(row)) for row in tx.execute(query).all())
    stuck = (row for row, quote in found if quote is not None and quote.seq == row.last_seq)
    return [StuckFeed(*row[:3]) for row in islice(stuck, limit)]


def forget_expired(tx: Transaction, now: int, limit: int) -> int:
    return bulk.delete_some(tx, stuck_feeds, _c.noticed_at <= now - _KEPT_FOR, limit)
