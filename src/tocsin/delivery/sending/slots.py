"""Limits the calls in flight to each destination, so that a slow one can't fill a worker."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic

from tocsin.delivery.channels.base import Destination

# A destination that keeps a call waiting this long is slow, and nobody waits for its slots.
SLOW_SEC = 0.25


class Slot:
    """One message's place at each of its destinations."""

    def __init__(self, destinations: Sequence[Destination]) -> None:
        self.destinations = destinations
        self.calling_since: float | None = None

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Only this time counts against a destination. The rest is spent on Tocsin's own stores."""
        self.calling_since = monotonic()
        try:
            yield
        finally:
            self.calling_since = None


class Slots:
    def __init__(self) -> None:
        # For each destination, the slots that are taken, oldest first.
        self._taken: defaultdict[str, dict[Slot, None]] = defaultdict(dict)
        self._freed = asyncio.Event()

    async def take(self, destinations: Sequence[Destination]) -> Slot | None:
        """Waits for room at each, or returns None if one of them is both full and slow."""
        while full := self._first_full(destinations):
            until_slow = None if full.is_shared else SLOW_SEC - self._oldest_call_sec(full)
            if until_slow is not None and until_slow <= 0:
                return None
            self._freed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(until_slow):
                    await self._freed.wait()
        slot = Slot(destinations)
        for destination in destinations:
            self._taken[destination.name][slot] = None
        return slot

    def free(self, slot: Slot) -> None:
        for destination in slot.destinations:
            taken = self._taken[destination.name]
            del taken[slot]
            if not taken:
                del self._taken[destination.name]
        self._freed.set()

    def _first_full(self, destinations: Sequence[Destination]) -> Destination | None:
        for destination in destinations:
            if len(self._taken.get(destination.name, ())) >= destination.slots:
                return destination
        return None

    def _oldest_call_sec(self, destination: Destination) -> float:
        for slot in self._taken[destination.name]:
            if slot.calling_since is not None:
                return monotonic() - slot.calling_since
        return 0
