"""How things stand now. A store that is down leaves out its gauges, and counts as a problem."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from tocsin import health
from tocsin.delivery.records import Kind, Priority
from tocsin.errors import Unavailable
from tocsin.prices.index import stream
from tocsin.storage import backlogs
from tocsin.storage.backlogs import Backlog
from tocsin.times import MINUTE, SECOND
from tocsin.wiring import Services

OVERDUE = MINUTE  # a backlog this old wants a look

# Each one's labels, and what it says.
GAUGES = {
    "problems": ((), "How many of the checks of /readyz fail."),
    "backlog_size": (("backlog",), "How much work is waiting."),
    "backlog_age_seconds": (("backlog",), "How long the oldest of it has waited."),
    "feed_silence_seconds": (("feed",), "The time since a tick or a job event was accepted."),
}


class Sample(NamedTuple):
    name: str
    value: float
    labels: tuple[str, ...] = ()


def read(services: Services) -> Iterator[Sample]:
    yield Sample("problems", len(health.problems(services)))
    for name, backlog in read_backlogs(services).items():
        yield Sample("backlog_size", backlog.size, (name,))
        yield Sample("backlog_age_seconds", backlog.age / SECOND, (name,))
    with suppress(Unavailable):
        for feed, heard_at in services.meter.last_heard().items():
            silence = max(services.clock() - heard_at, 0)
            yield Sample("feed_silence_seconds", silence / SECOND, (feed,))


def read_backlogs(services: Services) -> dict[str, Backlog]:
    found: dict[str, Backlog] = {}
    with suppress(Unavailable), services.database.read() as tx:
        found |= backlogs.measure(tx, services.clock(), product(Kind, Priority))
    with suppress(Unavailable):
        spilled, (size, age) = found.get("fires", Backlog(0, 0)), stream.backlog(services.index)
        found["fires"] = Backlog(spilled.size + size, max(spilled.age, age))
    return found
