"""Posts webhooks, with aiohttp."""

import logging
import socket
import ssl
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property, lru_cache
from http import HTTPStatus
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from tocsin.delivery.channels.base import Destination, Failure, SendError, Transport
from tocsin.delivery.channels.egress import EgressPolicy
from tocsin.delivery.channels.webhook import SLOTS_PER_HOST, SLOTS_PER_OWNER, SLOTS_PER_URL, signed
from tocsin.delivery.records import Message, Suppression
from tocsin.text import whole_number
from tocsin.times import SECOND, Clock, from_datetime

log = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SEC = 5
_IDLE_CONNECTION_SEC = 4  # under most servers' own limit, so that Tocsin closes first
_URLS_CACHED = 4096


class _NotAllowed(OSError):
    pass


class WebhookTransport(Transport):
    slots = 800  # within the usual limit of 1,024 open files

    def __init__(self, egress: EgressPolicy, clock: Clock) -> None:
        self._egress = egress
        self._clock = clock

    def destinations(self, owner_id: int, address: str | None) -> list[Destination]:
        own = _destinations_of(owner_id, address) if address else ()
        return [*own, *super().destinations(owner_id, address)]

    async def send(self, message: Message) -> None:
        (event,) = message.events
        body = event.public_json()
        headers = signed(message.delivery_id, body, str(message.to.secret), self._clock())
        try:
            # The reply's body is never read, so neither its size nor its speed can matter.
            async with self._session.post(
                _parsed(message.to.address), data=body, headers=headers, allow_redirects=False
            ) as reply:
                status, retry_after = reply.status, reply.headers.get("Retry-After", "")
        except (aiohttp.ClientError, OSError) as error:
            raise _failure_of(error) from None
        if status == HTTPStatus.GONE:
            raise SendError(Failure.PERMANENT, f"HTTP {status}", Suppression.GONE)
        if not 200 <= status < 300:
            raise SendError(Failure.TRANSIENT, f"HTTP {status}", None, self._delay(retry_after))

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=_IDLE_CONNECTION_SEC,
                socket_factory=self._socket_for,
                ssl=_tls_context(),
            ),
            cookie_jar=aiohttp.DummyCookieJar(),  # one user's cookies would go with another's calls
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT_SEC),
            headers={"Content-Type": "application/json", "User-Agent": "Tocsin"},
            auto_decompress=False,
        )

    def _socket_for(self, target: aiohttp.AddrInfoType) -> socket.socket:
        """Checks the very address that is about to be connected to, whatever DNS said before."""
        family, kind, protocol, _, (ip, *_) = target
        if not self._egress.admits(str(ip)):
            raise _NotAllowed
        return socket.socket(family, kind, protocol)

    def _delay(self, retry_after: str) -> int:
        if (seconds := whole_number(retry_after, 10**9)) is not None:
            return seconds * SECOND
        with suppress(ValueError, TypeError, OverflowError):
            return from_datetime(parsedate_to_datetime(retry_after)) - self._clock()
        return 0


def _tls_context() -> ssl.SSLContext:
    """aiohttp's default is the same, but reads `SSL_CERT_FILE` as early as its import."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


@lru_cache(_URLS_CACHED)
def _parsed(url: str) -> URL:
    try:
        return URL(url)
    except ValueError as error:
        raise aiohttp.InvalidURL(url) from error


@lru_cache(_URLS_CACHED)
def _destinations_of(owner_id: int, url: str) -> tuple[Destination, ...]:
    return (
        Destination(f"owner {owner_id}", SLOTS_PER_OWNER, is_shared=False),
        Destination(url, SLOTS_PER_URL, is_shared=False),
        Destination(f"host {urlsplit(url).hostname}", SLOTS_PER_HOST, is_shared=False),
    )


def _failure_of(error: Exception) -> SendError:
    if isinstance(error, aiohttp.InvalidURL):
        return SendError(Failure.PERMANENT, "invalid_address")
    if isinstance(error, aiohttp.ClientSSLError):
        log.warning("TLS to a webhook failed: %s", error.__cause__)
        return SendError(Failure.TRANSIENT, "tls_failed")
    if isinstance(error.__cause__, _NotAllowed):
        return SendError(Failure.PERMANENT, "address_not_allowed")
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return SendError(Failure.TRANSIENT, "cannot_connect")
    return SendError(Failure.UNKNOWN, "no_answer")
