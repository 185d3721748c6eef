"""The only reader of the environment. docs/configuration.md describes each setting."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import platformdirs

from tocsin.errors import Misconfigured

DEFAULT_PARTITIONS = 64
MAX_PARTITIONS = 4096
MIN_SECRET_LENGTH = 32


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    database_url: str | None = field(default=None, repr=False)
    redis_url: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    partitions: int | None = None
    alert_cap: int = 200
    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_scope_prefix: str = "tocsin/"

    def __post_init__(self) -> None:
        if self.secret_key is not None and len(self.secret_key) < MIN_SECRET_LENGTH:
            raise _bad("SECRET_KEY", f"It needs at least {MIN_SECRET_LENGTH} characters.")
        if bool(self.oidc_issuer) != bool(self.oidc_audience):
            raise _bad("OIDC_ISSUER", "Set it and TOCSIN_OIDC_AUDIENCE together, or neither.")

    @property
    def embedded(self) -> bool:
        """Whether the index lives in this process, which must then be the only one."""
        return self.redis_url is None

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ) -> Self:
        given = {
            name.removeprefix("TOCSIN_"): value.strip()
            for name, value in environ.items()
            if name.startswith("TOCSIN_") and value.strip()
        }
        data_dir = given.get("DATA_DIR") or platformdirs.user_data_dir("tocsin")
        return cls(
            data_dir=Path(data_dir).expanduser().absolute(),
            database_url=_url(given, "DATABASE_URL", "postgresql", "postgres", "sqlite"),
            redis_url=_url(
                given, "REDIS_URL", "redis", "rediss", "redis+cluster", "rediss+cluster"
            ),
            secret_key=given.get("SECRET_KEY"),
            partitions=_count(given, "PARTITIONS", MAX_PARTITIONS),
            alert_cap=_count(given, "ALERT_CAP", 10**9) or cls.alert_cap,
            oidc_issuer=_url(given, "OIDC_ISSUER", "https", "http"),
            oidc_audience=given.get("OIDC_AUDIENCE"),
            oidc_scope_prefix=environ.get("TOCSIN_OIDC_SCOPE_PREFIX", cls.oidc_scope_prefix),
        )


def _bad(name: str, detail: str) -> Misconfigured:
    return Misconfigured("bad_setting", detail, f"TOCSIN_{name}")


def _url(given: Mapping[str, str], name: str, *schemes: str) -> str | None:
    url = given.get(name)
    starts = tuple(f"{scheme}://" for scheme in schemes)
    if url is not None and not url.startswith(starts):
        # The value may hold a password, so the message leaves it out.
        raise _bad(name, f"It must start with one of {', '.join(starts)}")
    return url


def _count(given: Mapping[str, str], name: str, most: int) -> int | None:
    text = given.get(name)
    if text is None:
        return None
    if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most):
        raise _bad(name, f"It must be a whole number from 1 to {most}, not {text!r}.")
    return int(text)
