"""Bearer tokens: Tocsin's own, signed with its secret, and those of an OIDC issuer."""

import json
import urllib.request
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import jwt

from tocsin import times
from tocsin.errors import Unauthenticated, Unavailable
from tocsin.settings import Settings
from tocsin.text import NOT_A_NAME, is_name

_OWN_NAME = "tocsin"  # issuer and audience alike
_OWN_ALGORITHM = "HS256"
_ISSUER_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA"]
_REQUIRED = ["exp", "iss", "sub"]
_LEEWAY_SEC = 5
_FETCH_TIMEOUT_SEC = 5


class Scope(StrEnum):
    INGEST = "ingest"
    SUBSCRIBE = "subscribe"
    ADMIN = "admin"


@dataclass(frozen=True)
class Caller:
    user_id: str
    scopes: frozenset[str]

    def may(self, scope: Scope) -> bool:
        return scope in self.scopes or Scope.ADMIN in self.scopes


def issue_token(secret: str, user_id: str, scopes: Collection[str] = (), days: float = 30) -> str:
    now = times.now() // times.SECOND
    claims = {
        "iss": _OWN_NAME,
        "aud": _OWN_NAME,
        "sub": user_id,
        "scope": " ".join(scopes),
        "iat": now,
        "exp": now + int(days * 24 * 3600),
    }
    return jwt.encode(claims, secret, _OWN_ALGORITHM)


class TokenChecker:
    def __init__(self, secret: str, settings: Settings) -> None:
        self._secret = secret
        self._settings = settings

    def check(self, token: str) -> Caller:
        try:
            # The header only picks the route. Each route fixes its own algorithms and keys.
            is_own = jwt.get_unverified_header(token).get("alg") == _OWN_ALGORITHM
            if is_own or self._settings.oidc_issuer is None:
                claims, prefix = self._own_claims(token), ""
            else:
                claims, prefix = self._issuer_claims(token), self._settings.oidc_scope_prefix
        except jwt.PyJWKClientConnectionError as error:
            raise _issuer_unavailable() from error
        except jwt.ExpiredSignatureError:
            raise Unauthenticated("token_expired", "The token has expired.") from None
        except (jwt.PyJWTError, RecursionError):
            raise Unauthenticated("invalid_token", "The token is not valid here.") from None
        if not is_name(claims["sub"]):
            raise Unauthenticated("invalid_token", f"Its sub is not a user's id. {NOT_A_NAME}")
        granted = _scopes_in(claims)
        return Caller(claims["sub"], frozenset(s for s in Scope if prefix + s in granted))

    def _own_claims(self, token: str) -> dict[str, Any]:
        return jwt.decode(
            token,
            self._secret,
            [_OWN_ALGORITHM],
            options={"require": _REQUIRED},
            issuer=_OWN_NAME,
            audience=_OWN_NAME,
            leeway=_LEEWAY_SEC,
        )

    def _issuer_claims(self, token: str) -> dict[str, Any]:
        claims = jwt.decode(
            token,
            self._issuer_keys.get_signing_key_from_jwt(token),
            _ISSUER_ALGORITHMS,
            options={"require": _REQUIRED, "verify_aud": False},
            issuer=self._settings.oidc_issuer,
            leeway=_LEEWAY_SEC,
        )
        # Cognito's access tokens have no `aud`.
        audience = claims.get("aud", claims.get("client_id"))
        if self._settings.oidc_audience not in (audience if type(audience) is list else [audience]):
            raise jwt.InvalidAudienceError
        return claims

    @cached_property
    def _issuer_keys(self) -> jwt.PyJWKClient:
        address = f"{str(self._settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration"
        try:
            with urllib.request.urlopen(address, timeout=_FETCH_TIMEOUT_SEC) as reply:
                return jwt.PyJWKClient(json.load(reply)["jwks_uri"], timeout=_FETCH_TIMEOUT_SEC)
        except (OSError, ValueError, KeyError) as error:
            raise _issuer_unavailable() from error


def _scopes_in(claims: Mapping[str, Any]) -> list[object]:
    given = claims.get("scope", claims.get("scp"))
    return list(given.split() if isinstance(given, str) else given if type(given) is list else [])


def _issuer_unavailable() -> Unavailable:
    return Unavailable("issuer_unavailable", "The token issuer's keys can't be fetched.")
