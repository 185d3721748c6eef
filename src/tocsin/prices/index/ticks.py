"""What follows a commit: finishing its paths, and sending its quotes on to SQL."""

from collections.abc import Iterable

from tocsin.prices.index.partition import Call, Index, Partition, Refused
from tocsin.storage.cursors import Cursor

_SLOTS_PER_RESUME = 250


def finish(partition: Partition) -> None:
    """Follows unfinished paths to their ends, whoever left them, a bounded script at a time."""
    while waiting := partition.redis.call("HKEYS", partition.key("unfinished")):
        slots = [int(slot) for slot in waiting[:_SLOTS_PER_RESUME]]
        partition.run(
            "resume", "mark zones unfinished rules stream", [partition.limits.budget, *slots], slots
        )


def checkpoint(index: Index, partitions: Iterable[int]) -> tuple[dict[int, Cursor], list[Refused]]:
    """For each partition, the entry that SQL must have to have everything that it has accepted."""
    replies, refusals = index.run_each(
        "checkpoint",
        "mark quotes dirty dirty_quotes unfinished positions stream",
        dict.fromkeys(partitions, Call()),
    )
    return {number: Cursor(*map(int, reply)) for number, reply in replies.items()}, refusals


def left_unfinished(index: Index) -> list[Partition]:
    return index.having("EXISTS", "unfinished")
