"""Lambda's side of an invocation."""

import json
from base64 import b64encode
from types import SimpleNamespace

from tocsin.times import SECOND

PLENTY = SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000)
HURRIED = SimpleNamespace(get_remaining_time_in_millis=lambda: 500)
STREAM = "arn:aws:kinesis:us-east-1:123456789012:stream/events"
_FIRST = 10**55  # far more digits than a double holds


def records_of(payloads, now, shard="shardId-000000000000", arn=STREAM):
    """Each payload is bytes, or something to write as JSON."""
    return [
        {
            "eventID": f"{shard}:{sequence}",
            "eventSourceARN": arn,
            "kinesis": {
                "sequenceNumber": str(sequence),
                "approximateArrivalTimestamp": now / SECOND + (sequence - _FIRST) / 1000,
                "data": b64encode(
                    each if isinstance(each, bytes) else json.dumps(each).encode()
                ).decode(),
            },
        }
        for sequence, each in enumerate(payloads, _FIRST)
    ]


def invoke(handler, records, context=PLENTY):
    """Returns the records that Lambda would deliver again."""
    failures = handler({"Records": records}, context)["batchItemFailures"]
    first = min((int(failure["itemIdentifier"]) for failure in failures), default=10**130)
    return [each for each in records if int(each["kinesis"]["sequenceNumber"]) >= first]
