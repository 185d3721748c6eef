"""Locks by name, held until the transaction ends. On SQLite, a writer is alone anyway."""

import hashlib

import sqlalchemy as sa

from tocsin.storage.database import Transaction


def hold(tx: Transaction, name: str) -> None:
    if tx.dialect.name != "sqlite":
        tx.execute(sa.select(sa.func.pg_advisory_xact_lock(_number(name))))


def share(tx: Transaction, name: str) -> None:
    """With any number of others, and with nobody who holds it."""
    if tx.dialect.name != "sqlite":
        tx.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(_number(name))))


def hold_if_free(tx: Transaction, name: str) -> bool:
    if tx.dialect.name == "sqlite":
        return True
    return bool(tx.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_number(name)))))


def _number(name: str) -> int:
    digest = hashlib.blake2b(f"tocsin {name}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
