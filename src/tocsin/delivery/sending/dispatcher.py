"""Leases the deliveries that are due, and queues an RQ task for them.

A lease only moves a delivery's `due_at` a few seconds on. So if a task or its worker is lost, the
delivery comes due again, and the query that finds new work finds it too.
"""

import secrets
from collections.abc import Mapping
from typing import NamedTuple

from tocsin.delivery.channels.base import Transport
from tocsin.delivery.channels.registry import KINDS
from tocsin.delivery.records import DeliveryKey, Kind, Lane, Priority
from tocsin.delivery.sending import merging
from tocsin.delivery.sending.queues import Queues
from tocsin.delivery.sending.timing import LEASE, RENEWED_EVERY
from tocsin.delivery.store import leases, preferences
from tocsin.storage.sql.database import Database, Transaction
from tocsin.times import Clock

DELIVERIES_PER_TASK = 250
_CALLS_PER_SLOT = 3
_TASK_SEC = 0.25  # under a rate limit, a task holds about this much sending
_MERGED_PER_STEP = 5000


class _Task(NamedTuple):
    lane: Lane
    keys: list[DeliveryKey]
    renewed_at: int


class Dispatcher:
    def __init__(
        self, database: Database, queues: Queues, transports: Mapping[Kind, Transport], clock: Clock
    ) -> None:
        self._database = database
        self._queues = queues
        self._transports = transports
        self._clock = clock
        self._lanes = [Lane(kind, priority) for priority in Priority for kind in transports]
        self._queued: dict[str, _Task] = {}  # the tasks that may still be queued, by lease

    def step(self) -> bool:
        self._renew_queued()
        with self._database.read() as tx:
            due = leases.lanes_due(tx, self._lanes, self._clock())
        # A backlog waits in SQL, where it is safe and can still be merged, and not in the queue.
        has_more = [self._dispatch(lane) for lane in due if self._queues.has_room(lane)]
        return any(has_more)

    def _dispatch(self, lane: Lane) -> bool:
        """Queues one task. Returns whether more may be due."""
        size, lease, now = self._task_size(lane.kind), secrets.token_hex(8), self._clock()
        due, keys = self._database.transact(_lease_due, lane, size, lease, now)
        # Dying here, or losing the task, costs only the time until the lease ends.
        if keys:
            self._queues.put(lane, lease, keys)
            self._queued[lease] = _Task(lane, keys, renewed_at=now)
        return due == size

    def _renew_queued(self) -> None:
        """Renews the leases of tasks that are still queued. Once one is taken, its sender does."""
        now = self._clock()
        old = {
            lease: task
            for lease, task in self._queued.items()
            if now >= task.renewed_at + RENEWED_EVERY
        }
        lanes = {task.lane for task in old.values()}
        kept = old.keys() & {lease for lane in lanes for lease in self._queues.waiting(lane)}
        if kept:
            leased = [(*key, lease) for lease in kept for key in old[lease].keys]
            self._database.transact(leases.extend, leased, now + LEASE)
        for lease, task in old.items():
            del self._queued[lease]
            if lease in kept:
                self._queued[lease] = task._replace(renewed_at=now)

    def _task_size(self, kind: Kind) -> int:
        """Tasks are kept small, since a worker takes no other, however urgent, until it has started
        all of a task's messages."""
        transport = self._transports[kind]
        most = min(transport.slots * _CALLS_PER_SLOT, DELIVERIES_PER_TASK)
        rate = transport.rate_per_sec()
        return most if rate is None else min(max(int(rate * _TASK_SEC), 1), most)


def _lease_due(
    tx: Transaction, lane: Lane, most: int, lease: str, now: int
) -> tuple[int, list[DeliveryKey]]:
    """Returns how many were due, and the keys that are leased after merging and quiet hours."""
    keys = due = leases.lock_due(tx, lane, now, most)
    if KINDS[lane.kind].is_for_people and lane.priority != Priority.AWAITED:
        keys = _merge(tx, lane, _outside_quiet_hours(tx, due, now), now)
    leases.grant(tx, keys, lease, now + LEASE)
    return len(due), keys


def _outside_quiet_hours(tx: Transaction, due: list[DeliveryKey], now: int) -> list[DeliveryKey]:
    """Returns the deliveries that may go now, and defers the rest until quiet hours end."""
    by_owner = preferences.of_owners(tx, {key.owner_id for key in due})
    quiet = {key: until for key in due if (until := by_owner[key.owner_id].quiet_until(now))}
    leases.defer(tx, quiet)
    return [key for key in due if key not in quiet]


def _merge(tx: Transaction, lane: Lane, due: list[DeliveryKey], now: int) -> list[DeliveryKey]:
    if not due:
        return []
    plan = merging.plan(leases.lock_mergeable(tx, lane, now, due, _MERGED_PER_STEP))
    leases.rewrite(tx, plan.grown)
    leases.delete(tx, plan.absorbed)
    return plan.kept
