"""Ticks and job events from Kinesis. The trigger needs `ReportBatchItemFailures`."""

import logging
from typing import Any

import msgspec

from functions import runtime
from functions.runtime import Context, Event
from tocsin.prices.kernel.ticks import read_time
from tocsin.streams.records import StreamRecord, source_of
from tocsin.streams.shards import RecordHandler

log = logging.getLogger(__name__)


def ticks(event: Event, context: Context) -> Event:
    return _take(runtime.services().streams.ticks, event, context)


def job_events(event: Event, context: Context) -> Event:
    return _take(runtime.services().streams.job_events, event, context)


def _take(handler: RecordHandler[Any], event: Event, context: Context) -> Event:
    """Lambda delivers again from the record that the reply names."""
    if not event["Records"]:
        return {"batchItemFailures": []}
    first = event["Records"][0]  # a batch is one shard's
    source = source_of(first["eventSourceARN"], first["eventID"].partition(":")[0])
    records = [_record(each["kinesis"]) for each in event["Records"]]
    shards = runtime.services().streams.shards
    progress = shards.take(handler, source, records, runtime.has_time(context))
    runtime.services().meter.flush()
    fields = {"source": source, "records": progress.done, **progress.outcomes}
    log.info("Took %d records of %s", progress.done, source, extra={"fields": fields})
    left = records[progress.done :]
    return {"batchItemFailures": [{"itemIdentifier": record.sequence} for record in left[:1]]}


def _record(given: Event) -> StreamRecord:
    arrived_at = read_time(given["approximateArrivalTimestamp"])
    data = msgspec.convert(given["data"], bytes)  # from base64, three times as fast as b64decode
    return StreamRecord(given["sequenceNumber"], data, arrived_at)
