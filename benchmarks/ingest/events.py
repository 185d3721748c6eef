"""What Lambda gives a function that Kinesis triggers."""

import time
from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

_STREAM = "arn:aws:kinesis:us-east-1:000000000000:stream/ticks"


def event_of(shard: int, records: Sequence[bytes], numbers: Iterator[int]) -> dict[str, Any]:
    return {"Records": [_record(shard, next(numbers), data) for data in records]}


def _record(shard: int, number: int, data: bytes) -> dict[str, Any]:
    return {
        "eventID": f"shardId-{shard:012}:{number}",
        "eventSource": "aws:kinesis",
        "eventSourceARN": _STREAM,
        "kinesis": {
            "partitionKey": str(shard),
            "sequenceNumber": str(number),
            "approximateArrivalTimestamp": round(time.time(), 3),
            "data": b64encode(data).decode(),
        },
    }
