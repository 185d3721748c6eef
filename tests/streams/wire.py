"""A stream on moto or kinesalite, as an operator and Lambda's poller see it."""

from base64 import b64encode
from uuid import uuid4

import boto3

from tests.servers import wait_until


class Wire:
    def __init__(self, shards=1, name=None):
        self.client = boto3.session.Session().client("kinesis")
        self.name = name or uuid4().hex
        self.url = f"kinesis://{self.name}"
        self._own = {"StreamName": self.name}
        self.client.create_stream(ShardCount=shards, **self._own)
        self.arn = self._settled()["StreamARN"]

    def put(self, data, key="0"):
        self.client.put_record(Data=data, PartitionKey=key, **self._own)

    def open_shards(self):
        shards = self.client.list_shards(**self._own)["Shards"]
        return [s for s in shards if "EndingSequenceNumber" not in s["SequenceNumberRange"]]

    def split(self):
        shard = self.open_shards()[0]
        middle = sum(map(int, shard["HashKeyRange"].values())) // 2
        self.client.split_shard(
            ShardToSplit=shard["ShardId"], NewStartingHashKey=str(middle), **self._own
        )
        self._settled()

    def merge(self):
        first, second = (shard["ShardId"] for shard in self.open_shards())
        self.client.merge_shards(ShardToMerge=first, AdjacentShardToMerge=second, **self._own)
        self._settled()

    def batches(self):
        """The records of each shard, as Lambda would give them."""
        shards = self.client.list_shards(**self._own)["Shards"]
        return [self._batch(shard["ShardId"]) for shard in shards]

    def _batch(self, shard):
        start = self.client.get_shard_iterator(
            ShardId=shard, ShardIteratorType="TRIM_HORIZON", **self._own
        )
        return [
            {
                "eventID": f"{shard}:{each['SequenceNumber']}",
                "eventSourceARN": self.arn,
                "kinesis": {
                    "sequenceNumber": each["SequenceNumber"],
                    "partitionKey": each["PartitionKey"],
                    "approximateArrivalTimestamp": each["ApproximateArrivalTimestamp"].timestamp(),
                    "data": b64encode(each["Data"]).decode(),
                },
            }
            for each in self.client.get_records(ShardIterator=start["ShardIterator"])["Records"]
        ]

    def _settled(self):
        def active():
            found = self.client.describe_stream(**self._own)["StreamDescription"]
            return found["StreamStatus"] == "ACTIVE" and found

        return wait_until(active, "the stream")
