"""Trying again when a script refuses."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from tocsin.prices.index import ticks
from tocsin.prices.index.partition import Refusal, Refused

T = TypeVar("T")

_PAUSE_SEC = {Refusal.STALE: 0.0, Refusal.BUSY: 0.005, Refusal.NOT_BUILT: 0.1}
# These need no waiting, so they are allowed however little patience there is.
_FREE_TRIES = 4


def persist(attempt: Callable[[], T], patience_sec: float, *, await_rebuild: bool = False) -> T:
    """Repeats `attempt`, which must read afresh whatever it relies on, until no script refuses."""
    deadline, tries = time.monotonic() + patience_sec, 0
    while True:
        try:
            return attempt()
        except Refused as refused:
            tries += 1
            must_wait = _PAUSE_SEC.get(refused.refusal, 0.0) > 0
            if time.monotonic() >= deadline and (must_wait or tries > _FREE_TRIES):
                raise
            if refused.refusal == Refusal.NOT_BUILT and not await_rebuild:
                raise
            if refused.refusal == Refusal.UNFINISHED:
                ticks.finish(refused.partition)
            else:
                time.sleep(_PAUSE_SEC[refused.refusal] * random.random())
