"""Puts records on a Kinesis stream."""

from collections.abc import Mapping

from tocsin import aws

_RECORDS_PER_CALL = 500
_BYTES_PER_CALL = 5_000_000
_HASH_KEYS = 2**128


class StreamOutlet:
    def __init__(self, name_or_arn: str, partitions: int, most_per_record: int) -> None:
        self.client = aws.client("kinesis", aws.region_of(name_or_arn), "to")
        self.partitions = partitions
        self.most_per_record = most_per_record
        self._stream = {
            "StreamARN" if name_or_arn.startswith("arn:") else "StreamName": name_or_arn
        }

    def put(self, records: Mapping[int, bytes]) -> set[int]:
        """Sends as many of the records as fit one call, in the order given."""
        chosen, size = list[int](), 0
        for partition, data in records.items():
            size += len(data)
            if size > _BYTES_PER_CALL or len(chosen) == _RECORDS_PER_CALL:
                break
            chosen.append(partition)
        entries = [self._entry(partition, records[partition]) for partition in chosen]
        with aws.translating_errors("Kinesis", "to"):
            results = self.client.put_records(Records=entries, **self._stream)["Records"]
        return {p for p, result in zip(chosen, results, strict=True) if "ErrorCode" not in result}

    def _entry(self, partition: int, data: bytes) -> dict[str, str | bytes]:
        # Evenly spaced hash keys. If so few keys were hashed, some shards would get thrice their
        # share.
        middle = (2 * partition + 1) * _HASH_KEYS // (2 * self.partitions)
        return {"Data": data, "PartitionKey": str(partition), "ExplicitHashKey": str(middle)}
