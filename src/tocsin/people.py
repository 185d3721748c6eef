"""A person as a whole: their preferences, and the erasing of all that is stored about them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tocsin.delivery.preferences import Preferences
from tocsin.delivery.store import deliveries, preferences
from tocsin.errors import Unavailable
from tocsin.jobs.store import alerts as job_alerts
from tocsin.jobs.store import digests, matches
from tocsin.prices.alerts import withdraw_all
from tocsin.prices.relay import Relay
from tocsin.storage import owners
from tocsin.storage.database import Database
from tocsin.times import Clock


class People:
    def __init__(self, database: Database, relay: Relay, clock: Clock) -> None:
        self._database = database
        self._relay = relay
        self._clock = clock

    def preferences(self, user_id: str) -> Preferences:
        with self._database.read() as tx:
            owner_id = owners.find(tx, user_id)
            return preferences.of_owners(tx, [owner_id])[owner_id] if owner_id else Preferences()

    def prefer(self, user_id: str, fields: Mapping[str, Any]) -> Preferences:
        now = self._clock()
        with self._database.write() as tx:
            owner_id = owners.lock(tx, user_id, now)
            chosen = replace(preferences.of_owners(tx, [owner_id])[owner_id], **fields)
            preferences.save(tx, owner_id, chosen)
            deliveries.wake_deferred(tx, owner_id, now)  # to be judged by the new hours
            digests.wake(tx, owner_id, now)
        return chosen

    def erase(self, user_id: str) -> None:
        now = self._clock()
        with self._database.write() as tx:
            matches.hold_off_new(tx)  # or one that is being made just now would be left behind
            owner_id = owners.lock(tx, user_id, now)
            # Before any deleting, since it waits for any recorder that is writing their fires.
            owed = withdraw_all(tx, user_id, now)
            job_alerts.delete(tx, job_alerts.of_owner(tx, owner_id), now)  # and their queries
            owners.erase(tx, owner_id)
        with suppress(Unavailable):  # the relay sees to it
            self._relay.apply(owed)
