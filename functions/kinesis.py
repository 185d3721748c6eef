"""Ticks and job events from Kinesis. The trigger needs `ReportBatchItemFailures`."""

import json
import logging
from base64 import b64decode
from typing import Any

from functions import runtime
from functions.runtime import Context, Event
from tocsin.streams.job_events import JobEvents
from tocsin.streams.records import StreamRecord, source_of
from tocsin.streams.shards import Taker
from tocsin.streams.ticks import Ticks
from tocsin.times import parse_time

log = logging.getLogger(__name__)


def ticks(event: Event, context: Context) -> Event:
    return _take(Ticks(runtime.services().feeder), event, context)


def job_events(event: Event, context: Context) -> Event:
    return _take(JobEvents(runtime.services().jobs.matcher), event, context)


def _take(taker: Taker[Any], event: Event, context: Context) -> Event:
    """Lambda delivers again from the record that the reply names."""
    if not event["Records"]:
        return {"batchItemFailures": []}
    first = event["Records"][0]  # a batch is one shard's
    source = source_of(first["eventSourceARN"], first["eventID"].partition(":")[0])
    records = [_record(each["kinesis"]) for each in event["Records"]]
    progress = runtime.services().shards.take(taker, source, records, runtime.has_time(context))
    log.info(json.dumps({"source": source, "records": progress.done, **progress.outcomes}))
    left = records[progress.done :]
    return {"batchItemFailures": [{"itemIdentifier": record.sequence} for record in left[:1]]}


def _record(given: Event) -> StreamRecord:
    arrived_at = parse_time(given["approximateArrivalTimestamp"])
    return StreamRecord(given["sequenceNumber"], b64decode(given["data"]), arrived_at)
