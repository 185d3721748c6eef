"""What was sent where: for its owner, and for the operator."""

from collections.abc import Collection

from tocsin.delivery.records import Delivery, DeliveryKey, Kind
from tocsin.delivery.store import deliveries as store
from tocsin.storage.database import Database
from tocsin.storage.paging import Page, PageRequest
from tocsin.times import Clock


class Deliveries:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    def search(
        self, user_id: str, wanted: store.DeliveryFilter, page: PageRequest
    ) -> Page[Delivery]:
        with self._database.read() as tx:
            return store.search(tx, user_id, wanted, page)

    def failed(self, kind: Kind | None, limit: int) -> list[Delivery]:
        with self._database.read() as tx:
            return store.failed(tx, kind, limit)

    def retry(self, kind: Kind | None, keys: Collection[DeliveryKey] | None) -> int:
        """Gives failed deliveries another attempt, and returns how many. No keys means all."""
        with self._database.write() as tx:
            return store.retry(tx, kind, keys, self._clock())
