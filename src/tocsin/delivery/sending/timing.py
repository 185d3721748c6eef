"""How long sending may take, and when a failure is tried again."""

import random

from tocsin.times import DAY, HOUR, MINUTE, SECOND

CALL_TIMEOUT = 10 * SECOND

# Whoever lives renews them. A claim is the shorter, so that it has ended when a peer takes over.
RENEWED_EVERY = 2 * SECOND
CLAIM = 6 * SECOND
LEASE = 7 * SECOND

_RETRY_DELAYS = (
    *(5 * SECOND, 30 * SECOND, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE),
    *(2 * HOUR, 6 * HOUR, 12 * HOUR, DAY, DAY),
)
MOST_ATTEMPTS = len(_RETRY_DELAYS) + 1


def retry_delay(attempts: int, asked_for: int = 0) -> int | None:
    """None once they are used up. Jitter keeps an outage's failures from returning together."""
    if attempts >= MOST_ATTEMPTS:
        return None
    own = _RETRY_DELAYS[attempts - 1]
    return max(random.randint(own // 2, own), min(asked_for, DAY))


def crowding_delay(age: int) -> int:
    """For what found no room at its endpoint. The older a backlog, the less it is stirred."""
    return int(min(max(age / 10, SECOND), 5 * MINUTE) * random.uniform(0.5, 1.5))
