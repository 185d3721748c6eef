"""The producer of job events, behind `tocsin feed`."""

from collections.abc import Sequence

import msgspec

from tocsin.jobs.search.events import write_event
from tocsin.jobs.search.records import JobEvent
from tocsin.prices.rules.ids import partition_for
from tocsin.producer.base import BufferedProducer
from tocsin.producer.lines import Packer
from tocsin.producer.outlets import PayloadKind, Token

_EVENTS = PayloadKind(
    "job-events", "application/json", most_per_request=100, most_per_record=100, most_buffered=2000
)
_PARTITIONS = 16


class JobProducer(BufferedProducer[list[JobEvent]]):
    def __init__(self, to: str, *, token: Token | None, timeout_sec: float) -> None:
        super().__init__(
            to, _EVENTS, Packer(_join, _cut, _pack), token, _PARTITIONS, 0.25, timeout_sec
        )

    def send(self, event: JobEvent) -> None:
        self._make_room()
        self._queues.add(partition_for(event.job_id, self._queues.partitions), [event])


def _join(chunks: Sequence[list[JobEvent]]) -> list[JobEvent]:
    return [event for chunk in chunks for event in chunk]


def _cut(events: list[JobEvent], size: int) -> tuple[list[JobEvent], list[JobEvent]]:
    return events[:size], events[size:]


def _pack(events: list[JobEvent]) -> bytes:
    return msgspec.json.encode([write_event(event) for event in events])
