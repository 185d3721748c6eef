"""Reads what the index holds, for `recovery/auditor.py`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tocsin.prices.index import layout, ticks
from tocsin.prices.index.entries import as_rows, lines, read_members
from tocsin.prices.index.partition import Index, Partition
from tocsin.prices.rules import ids
from tocsin.prices.rules.alert import Placement
from tocsin.prices.rules.ids import AlertVersion
from tocsin.prices.rules.quote import StoredQuote
from tocsin.storage.sql.cursors import Cursor


class Entries(NamedTuple):
    """Some members of one sorted set."""

    key: str
    members: dict[AlertVersion, bytes]


def claim(index: Index, for_ms: int) -> Partition | None:
    """Leases a partition that nobody is auditing or has audited recently, if there is one."""
    for partition, is_taken in zip(
        index.partitions, index.ask_each("EXISTS", "audit"), strict=True
    ):
        if not is_taken and partition.redis.call(
            "SET", partition.key("audit"), 1, "NX", "PX", for_ms
        ):
            return partition
    return None


def hold(partition: Partition, for_ms: int) -> None:
    """Keeps other auditors off the partition for so long."""
    partition.redis.call("SET", partition.key("audit"), 1, "PX", for_ms)


def misplaced(
    partition: Partition, placements: Sequence[Placement]
) -> tuple[Cursor, list[AlertVersion]]:
    """The stream's last entry, and the alerts that were out of place at that moment."""
    slots = {ids.slot_of(alert.symbol_id) for alert in placements}
    generation, entry, *members = partition.run(
        "audit", "mark zones rules", [lines(as_rows(placements))], slots
    )
    return Cursor(int(generation), int(entry)), read_members(b" ".join(members).decode())


def count_behind(partition: Partition, stored: Sequence[StoredQuote]) -> int:
    """How many of these quotes, read from SQL beforehand, are newer than the index's."""
    first, last = stored[0].symbol_id, stored[-1].symbol_id
    indexed = ticks.read_quotes(partition, ids.slot_of(first), last - first + 1)
    return sum(indexed[each.symbol_id - first].ticks < each.latest.ticks for each in stored)


def entries(partition: Partition, slots: int, size: int) -> Iterator[list[Entries]]:
    """Every member of these slots' sets, about `size` at a time."""
    for some_slots in layout.slot_ranges(slots):
        keys = partition.keys("", some_slots)
        counts = partition.redis.call_all([("ZCARD", key) for key in keys])
        page: list[Entries] = []
        for key in (key for key, count in zip(keys, counts, strict=True) if count):
            for some in _scan(partition, key, size):
                page.append(some)
                if sum(len(each.members) for each in page) >= size:
                    yield page
                    page = []
        yield page


def _scan(partition: Partition, key: str, size: int) -> Iterator[Entries]:
    cursor = None
    while cursor != 0:
        cursor, found = partition.redis.call("ZSCAN", key, cursor or 0, "COUNT", size)
        read = ((read_members(member.decode()), member) for member, _ in found)
        yield Entries(key, {alerts[0]: member for alerts, member in read if alerts})


def count_present(partition: Partition, members: Sequence[tuple[str, bytes]]) -> int:
    """How many of these pairs of a set's key and a member are in the index."""
    scores = partition.redis.call_all([("ZSCORE", *each) for each in members])
    return sum(score is not None for score in scores)
