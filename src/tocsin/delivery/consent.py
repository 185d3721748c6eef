"""What the person at an address decides, by the links in their mail. Each act may be repeated."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tocsin.delivery import limits
from tocsin.delivery.links import Link
from tocsin.delivery.records import Channel, Suppression
from tocsin.delivery.store import channels, suppressions
from tocsin.errors import NotFound
from tocsin.storage import owners
from tocsin.storage.database import Database, Transaction
from tocsin.times import Clock

# Called with an owner's id and the time, in the transaction that confirms their e-mail address.
OnConfirmed = Callable[[Transaction, int, int], None]


class Holder(NamedTuple):
    """Whose link it is."""

    user_id: str
    channel: Channel


class Consent:
    def __init__(self, database: Database, clock: Clock, on_confirmed: OnConfirmed) -> None:
        self._database = database
        self._clock = clock
        self._on_confirmed = on_confirmed

    def holder(self, link: Link) -> Holder:
        """Deleting a channel takes back the links that were mailed to it."""
        with self._database.read() as tx:
            channel = channels.get(tx, link.owner_id, link.channel_id)
            if channel is None:
                raise _withdrawn()
            return Holder(owners.user_of(tx, link.owner_id), channel)

    def awaiting(self, link: Link) -> Holder:
        """Like `holder`, but refuses a request for confirmation that has lapsed."""
        holder = self.holder(link)
        if not (
            holder.channel.is_confirmed or limits.can_be_confirmed(holder.channel, self._clock())
        ):
            raise NotFound(
                "link_expired", "This link has expired. Add the address again for a new one."
            )
        return holder

    def confirm(self, link: Link) -> Channel:
        user_id, _ = self.awaiting(link)
        with self._database.write() as tx:
            channel = channels.get(tx, owners.lock(tx, user_id, self._clock()), link.channel_id)
            if channel is None:
                raise _withdrawn()
            channel = replace(channel, is_confirmed=True)
            channels.save(tx, channel)
            self._on_confirmed(tx, channel.owner_id, self._clock())
        return channel

    def suppression(self, address_key: str) -> Suppression | None:
        with self._database.read() as tx:
            return suppressions.reason_for(tx, address_key)

    def stop(self, address_key: str) -> None:
        with self._database.write() as tx:
            suppressions.add(tx, address_key, Suppression.UNSUBSCRIBED, self._clock())

    def resume(self, address_key: str, *, whatever_the_reason: bool = False) -> bool:
        """Only an operator undoes a bounce or a complaint. Returns whether anything was undone."""
        reasons = list(Suppression) if whatever_the_reason else [Suppression.UNSUBSCRIBED]
        with self._database.write() as tx:
            return suppressions.lift(tx, address_key, reasons)


def _withdrawn() -> NotFound:
    return NotFound("link_expired", "This address has been removed, so the link no longer works.")
