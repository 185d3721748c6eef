"""The links that sign somebody in to the console. Each is good once, and not for long."""

import secrets
from hashlib import sha256
from typing import NamedTuple, Self

from itsdangerous import BadData, URLSafeSerializer

from tocsin.errors import NotFound
from tocsin.times import MINUTE

VERSION = 1
PATH = "/console/sign-in"
GOOD_FOR = 15 * MINUTE


class Ticket(NamedTuple):
    """An operator's names a user. A mailed one names a channel, and goes when that does."""

    serial: str
    expires_at: int
    user_id: str | None = None
    is_admin: bool = False
    owner_id: int = 0
    address_key: str = ""

    @classmethod
    def for_user(cls, user_id: str, *, is_admin: bool, expires_at: int) -> Self:
        return cls(secrets.token_urlsafe(9), expires_at, user_id, is_admin)

    @classmethod
    def read(cls, secret: str, token: str) -> Self:
        """It takes no old secret: one is often replaced because it leaked."""
        try:
            version, *fields = _serializer(secret).loads(token)
        except (BadData, UnicodeError):
            version = None
        if version != VERSION:
            raise NotFound("invalid_link", "This link is not valid. Was all of it copied?")
        return cls(*fields)

    def url(self, secret: str, public_url: str) -> str:
        return f"{public_url.rstrip('/')}{PATH}/{_serializer(secret).dumps([VERSION, *self])}"


def _serializer(secret: str) -> URLSafeSerializer:
    signing = {"digest_method": sha256, "key_derivation": "hmac"}
    return URLSafeSerializer(secret, salt="sign-in", signer_kwargs=signing)
