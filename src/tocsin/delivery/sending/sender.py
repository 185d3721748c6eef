"""Sends the deliveries of RQ tasks. `_deliver` has the whole order of one message's steps.

A task ends once its messages are in flight, and they finish on the sender's event loop. So a
worker never waits for an answer. If the process dies, their leases end, and they come due again.
"""

import asyncio
import logging
import threading
from asyncio import sleep
from collections import deque
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from tocsin.delivery.channels.base import Failure, SendError, Transport
from tocsin.delivery.records import DeliveryKey, Kind, Message
from tocsin.delivery.sending import outcomes
from tocsin.delivery.sending.batching import Batched
from tocsin.delivery.sending.guards import Claim, ClaimStatus, Guards
from tocsin.delivery.sending.slots import Slot, Slots
from tocsin.delivery.sending.timing import CALL_TIMEOUT
from tocsin.delivery.sending.unit_of_work import DeliveryUnitOfWork, Outcome
from tocsin.delivery.store.leases import LeasedDelivery
from tocsin.errors import Unavailable
from tocsin.times import SECOND, Clock

log = logging.getLogger(__name__)

_THREADS_FOR_PROVIDERS = 128  # boto3 and name lookups block


class Sender:
    def __init__(
        self,
        unit_of_work: DeliveryUnitOfWork,
        guards: Guards,
        transports: Mapping[Kind, Transport],
        clock: Clock,
    ) -> None:
        self._unit_of_work = unit_of_work
        self._guards = guards
        self._transports = transports
        self._clock = clock
        self._slots = Slots()
        self._in_flight: set[asyncio.Task[None]] = set()
        # What `renew` keeps alive: each delivery from its task's start to its end, and its claim.
        self._to_renew: dict[tuple[int, int, str], Claim | None] = {}

        # Threads of their own, so that slow providers can't keep the stores waiting.
        self._store_threads = ThreadPoolExecutor(thread_name_prefix="sender-store")
        self._claim = Batched(guards.claim, self._store_threads)
        self._begin = Batched(unit_of_work.begin, self._store_threads)
        self._mark_sent = Batched(self._mark_all_sent, self._store_threads)
        self._settle = Batched(self._settle_all, self._store_threads)

        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_THREADS_FOR_PROVIDERS, "sender-call"))
        self._thread = threading.Thread(target=self._loop.run_forever, name="sender", daemon=True)
        self._thread.start()

    def run_task(self, lease: str, keys: Sequence[DeliveryKey]) -> None:
        """Runs one task, whose deliveries are all of one kind."""
        if found := self._unit_of_work.read(lease, keys):
            transport = self._transports[found[0].delivery.lane.kind]
            waiting = deque(found)
            self._to_renew |= {leased.id: None for leased in found}
            try:
                self._wait_for(self._start_all(waiting, transport, transport.rate_per_sec()))
            finally:
                for leased in waiting:
                    self._to_renew.pop(leased.id, None)

    def renew(self) -> None:
        """Extends the sender's leases and claims, so that no other sender takes its work over."""
        if to_renew := self._to_renew.copy():
            try:
                self._guards.renew([claim for claim in to_renew.values() if claim is not None])
            finally:
                self._unit_of_work.extend(to_renew)

    def drain(self) -> None:
        """Returns when no message is in flight."""
        self._wait_for(self._finish())

    def close(self) -> None:
        self.drain()
        for transport in self._transports.values():
            self._wait_for(transport.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._store_threads.shutdown()

    async def _start_all(
        self, waiting: deque[LeasedDelivery], transport: Transport, rate: float | None
    ) -> None:
        while waiting:
            leased = waiting[0]
            destinations = transport.destinations(leased.delivery.key.owner_id, leased.address)
            if rate is not None:
                await self._wait_for_rate_limit(leased.delivery.lane.kind, rate)
            if slot := await self._slots.take(destinations):
                self._start(leased, self._deliver_in_slot(leased, transport, slot))
            else:
                self._start(leased, self._postpone(leased))
            waiting.popleft()

    async def _deliver(
        self, leased: LeasedDelivery, transport: Transport, slot: Slot
    ) -> tuple[Outcome | None, Claim]:
        claim = await self._claim(leased.delivery.key)
        if claim.status == ClaimStatus.TAKEN:
            return None, claim
        if claim.status == ClaimStatus.SENT:
            return outcomes.sent(leased, self._clock()), claim
        self._to_renew[leased.id] = claim

        # From here until the claim says `sent`, dying leaves the outcome unknown.
        message = await self._begin(leased)
        if not isinstance(message, Message):
            return message and Outcome(leased, message), claim
        try:
            with slot.calling():
                await _call(transport, message)
        except SendError as error:
            return outcomes.failed(leased, message, error, self._clock()), claim
        await self._mark_sent(claim)
        return outcomes.sent(leased, self._clock()), Claim(claim.key, claim.token, ClaimStatus.SENT)

    async def _deliver_in_slot(
        self, leased: LeasedDelivery, transport: Transport, slot: Slot
    ) -> None:
        try:
            ending = await self._deliver(leased, transport, slot)
        finally:
            self._slots.free(slot)
        await self._settle(ending)

    async def _postpone(self, leased: LeasedDelivery) -> None:
        await self._settle((outcomes.endpoint_busy(leased, self._clock()), None))

    async def _wait_for_rate_limit(self, kind: Kind, rate: float) -> None:
        reserve = partial(self._guards.reserve_send_time, kind, rate)
        await sleep(await self._loop.run_in_executor(self._store_threads, reserve))

    def _mark_all_sent(self, claims: list[Claim]) -> list[None]:
        with suppress(Unavailable):  # the rows are written next, which is what counts
            self._guards.mark_sent(claims)
        return [None] * len(claims)

    def _settle_all(self, endings: list[tuple[Outcome | None, Claim | None]]) -> list[None]:
        self._unit_of_work.settle([outcome for outcome, _ in endings if outcome is not None])
        self._guards.release([claim for _, claim in endings if claim is not None])
        return [None] * len(endings)

    def _start(self, leased: LeasedDelivery, work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        self._in_flight.add(task)
        task.add_done_callback(partial(self._on_done, leased))

    def _on_done(self, leased: LeasedDelivery, task: asyncio.Task[None]) -> None:
        self._to_renew.pop(leased.id, None)
        self._in_flight.discard(task)
        if (error := task.exception()) is not None:
            is_bug = not isinstance(error, Unavailable)
            log.warning(
                "A delivery is left for its lease to end: %s", error, exc_info=is_bug and error
            )

    async def _finish(self) -> None:
        while self._in_flight:
            await asyncio.wait(self._in_flight)

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()


async def _call(transport: Transport, message: Message) -> None:
    try:
        async with asyncio.timeout(CALL_TIMEOUT / SECOND):
            await transport.send(message)
    except SendError:
        raise
    except TimeoutError:
        raise SendError(Failure.UNKNOWN, "timeout") from None
    except Exception:
        # Counted as a failed attempt, or a message that trips a bug would be tried for ever.
        log.exception("Sending %s failed", message.delivery_id)
        raise SendError(Failure.UNKNOWN, "internal_error") from None
