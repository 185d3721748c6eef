"""`tocsin.Producer`, with a Kinesis that fails on demand."""

import random
import zlib
from base64 import b64decode
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError, ReadTimeoutError

from tests.harness import START, at
from tests.servers import wait_until
from tests.streams.wire import Wire
from tests.units.test_frames import ticks_of
from tocsin import Producer, TocsinError, aws, times
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.ticks import Tick, read_tick
from tocsin.prices.rules.ids import partition_for
from tocsin.producer import lines
from tocsin.producer.merging import Merger
from tocsin.producer.ticks import send_batch
from tocsin.times import HOUR


class Flaky:
    """moto never fails part of a call."""

    def __init__(self):
        self.takes = lambda: True
        self.raises = None
        self.seqs, self.sizes, self.refused = defaultdict(list), [], 0

    def put_records(self, Records, StreamName):  # noqa: N803
        if self.raises:
            raise self.raises
        assert len({record["PartitionKey"] for record in Records}) == len(Records) <= 500
        return {"Records": [self._put(record["Data"]) for record in Records]}

    def _put(self, data):
        if not self.takes():
            self.refused += 1
            return {"ErrorCode": "ProvisionedThroughputExceededException"}
        batch = frames.decode(data)
        self.sizes.append(len(data))
        seqs = iter(batch.seq.tolist())
        for symbol, count in zip(batch.symbols, batch.counts, strict=True):
            self.seqs[symbol] += [next(seqs) for _ in range(count)]
        return {"SequenceNumber": "1"}


@pytest.fixture
def kinesis(monkeypatch):
    flaky = Flaky()
    monkeypatch.setattr(aws, "client", lambda *_: flaky)
    monkeypatch.setattr(lines, "time", SimpleNamespace(**vars(lines.time) | {"sleep": float}))
    return flaky


def tick(seq, symbol="A", **fields):
    return {"symbol": symbol, "price": 100 + seq % 7, "seq": seq, "ts": at(seq / 1000)} | fields


def test_partial_failures_lose_nothing_and_reorder_nothing(kinesis, monkeypatch):
    monkeypatch.setattr(lines, "MAX_RECORD_BYTES", 200)
    rng, symbols = random.Random(0), [f"S{number}" for number in range(20)]
    kinesis.takes = lambda: rng.random() < 0.6
    with (
        Producer("kinesis://ticks", partitions=8, linger_sec=0.001) as producer,
        ThreadPoolExecutor(4) as threads,
    ):
        list(threads.map(lambda s: producer.send(tick(seq, s) for seq in range(300)), symbols))
    assert kinesis.seqs == {symbol: list(range(300)) for symbol in symbols}
    assert kinesis.refused > 10
    assert max(kinesis.sizes) <= 200
    assert producer.counts == {"sent": 6000, "unsent": 0}


def test_ticks_go_out_without_a_flush(kinesis):
    with Producer("kinesis://ticks", feeds=2) as producer:
        producer.send(tick(5))
        wait_until(lambda: kinesis.seqs["A"] == [5], "the tick")


def test_more_partitions_than_a_call_takes(kinesis):
    with Producer("kinesis://ticks", partitions=4096, linger_sec=3600) as producer:
        producer.send(tick(1, f"S{number}") for number in range(2000))
    assert len(kinesis.seqs) == 2000


def test_a_bad_tick_is_counted_and_spoils_no_other(kinesis):
    with Producer("kinesis://ticks", feeds=2) as producer:
        producer.send([tick(1, price="NaN"), tick(2, ts="2999-01-01T00:00:00Z"), 7, tick(3)])
    reasons = {"invalid_price": 1, "future_time": 1, "invalid_tick": 1}
    assert (producer.counts, kinesis.seqs) == ({"sent": 1, "unsent": 0, **reasons}, {"A": [3]})
    with pytest.raises(TocsinError, match="closed"):
        producer.send(tick(4))


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (ReadTimeoutError(endpoint_url=""), "Kinesis is unavailable"),
        (ClientError({"Error": {"Code": "AccessDeniedException"}}, "PutRecords"), "AccessDenied"),
    ],
)
def test_what_could_not_be_sent_is_kept_and_a_full_buffer_takes_no_more(kinesis, failure, message):
    kinesis.raises = failure
    with Producer("kinesis://ticks", timeout_sec=0, linger_sec=3600) as producer:
        producer._capacity = 3
        with pytest.raises(TocsinError, match=message):
            producer.send(map(tick, range(5)))
        assert producer.counts == {"sent": 0, "unsent": 3}
        kinesis.raises = None
        producer.send(tick(3))
    assert kinesis.seqs == {"A": [0, 1, 2, 3]}


def test_a_slow_generators_ticks_go_out_while_it_waits(kinesis):
    def slowly():
        for seq in range(3):
            yield tick(seq)
            wait_until(lambda seq=seq: seq in kinesis.seqs["A"], "the tick")

    with Producer("kinesis://ticks", linger_sec=0.001) as producer:
        producer.send(slowly())
    assert kinesis.seqs == {"A": [0, 1, 2]}


@pytest.mark.parametrize("stop", ["close", "fail"])
def test_a_call_under_way_learns_that_the_producer_has_stopped(kinesis, stop):
    producer = Producer("kinesis://ticks", linger_sec=0.001)

    def ticks():
        kinesis.raises = RuntimeError("closed off") if stop == "fail" else None
        yield tick(1)
        if stop == "close":
            producer.close()
        else:
            wait_until(lambda: producer._has_failed, "the failure")
        yield tick(2)

    with pytest.raises((TocsinError, RuntimeError), match="closed"):
        producer.send(ticks())
    kinesis.raises = None
    producer.close()
    assert kinesis.seqs == {"A": [1]}


@pytest.mark.parametrize("feeds", [1, 2])
def test_columns_keep_their_order_among_other_ticks_and_bad_rows_are_counted(kinesis, feeds):
    with Producer("kinesis://ticks", feeds=feeds, linger_sec=3600) as producer:
        producer._capacity = 2
        producer.send(tick(1))
        ts = [at(1), at(2), "2999-01-01T00:00:00Z", at(4), at(5), at(6)]
        price = [1, None, 3, 4, 5, 6]
        producer.send_columns(symbol=list("AAAB\nA"), price=price, seq=range(2, 8), ts=ts)
        producer.send(tick(8, ts=at(7)))
    reasons = {"price_missing": 1, "future_time": 1, "invalid_symbol": 1}
    assert producer.counts == {"sent": 5, "unsent": 0, **reasons}
    assert kinesis.seqs == {"A": [1, 2, 7, 8], "B": [5]}


def test_columns_are_taken_whole_or_not_at_all(kinesis):
    kinesis.raises = ReadTimeoutError(endpoint_url="")
    with Producer("kinesis://ticks", timeout_sec=0, linger_sec=3600) as producer:
        producer._capacity = 3
        with pytest.raises(TocsinError, match="2 rows"):
            producer.send_columns(symbol="A", price=[1, 2, 3], seq=[1, 2])
        producer.send_columns(symbol="A", price=1, seq=range(5))
        with pytest.raises(TocsinError, match="unavailable"):
            producer.send_columns(symbol="A", price=[1, None], seq=[5, 6])
        assert producer.counts == {"sent": 0, "unsent": 5}
        kinesis.raises = None
    assert kinesis.seqs == {"A": [0, 1, 2, 3, 4]}


def test_a_backlog_is_joined_and_cut_with_no_change_to_any_tick(kinesis, monkeypatch, seed):
    monkeypatch.setattr(lines, "MAX_RECORD_BYTES", 220)
    rng, arrived = random.Random(seed), []
    kinesis._put = lambda data: arrived.extend(ticks_of(frames.decode(data))) or {}
    labels = [{}, {}, {"currency": "USD"}, {"asset_type": "product"}]
    ticks = [tick(seq, rng.choice("ABC"), **rng.choice(labels)) for seq in range(200)]
    with Producer("kinesis://ticks", partitions=1, linger_sec=3600) as producer:
        for start in range(0, 200, 25):
            send_batch(producer, TickBatch.of([read_tick(t, 0) for t in ticks[start:][:25]]))
            producer._queue_gathered()
    by_symbol = attrgetter("symbol")
    expected = sorted((read_tick(fields, 0) for fields in ticks), key=by_symbol)
    assert sorted(arrived, key=by_symbol) == expected


def test_partitions_are_spread_evenly_over_the_shards(aws):
    wire = Wire(shards=4)
    with Producer(wire.url, partitions=8, linger_sec=3600) as producer:
        producer.send(tick(1, f"S{number}") for number in range(200))
    batches = [[record["kinesis"] for record in batch] for batch in wire.batches()]
    assert [sorted(r["partitionKey"] for r in batch) for batch in batches] == [
        [str(2 * shard), str(2 * shard + 1)] for shard in range(4)
    ]
    for record in batches[0]:
        symbols = frames.decode(b64decode(record["data"])).symbols
        assert {str(partition_for(symbol, 8)) for symbol in symbols} == {record["partitionKey"]}


def test_a_symbol_goes_to_the_partition_that_the_manual_gives(kinesis):
    symbols, found = ["A", "BTC/USD", "株 式", "é" * 255], {}

    def put_records(Records, StreamName):  # noqa: N803
        for record in Records:
            found.update(
                dict.fromkeys(frames.decode(record["Data"]).symbols, record["PartitionKey"])
            )
        return {"Records": [{}] * len(Records)}

    kinesis.put_records = put_records
    with Producer("kinesis://ticks", partitions=4093) as producer:
        producer.send_columns(symbol=symbols, price=1)
    assert found == {symbol: str(zlib.crc32(symbol.encode()) % 4093) for symbol in symbols}


@pytest.mark.parametrize(
    ("to", "options", "field"),
    [
        ("ticks", {}, "to"),
        ("http://127.0.0.1:1", {}, "token"),
        ("kinesis://ticks", {"partitions": 0}, "partitions"),
        ("kinesis://ticks", {"feeds": 0}, "feeds"),
    ],
)
def test_a_wrong_argument_is_named(to, options, field):
    with pytest.raises(TocsinError) as raised:
        Producer(to, **options)
    assert raised.value.field == field


def merged(merger, *seqs, now=0, time=START):
    return [out.seq for seq in seqs for out in merger.add(Tick("A", 1, time, seq), now)]


@pytest.mark.parametrize("stride", [1, 10])
def test_two_lossy_feeds_make_one_that_lacks_only_what_both_lost(seed, stride):
    rng, merger = random.Random(seed), Merger(2, outcomes := Counter())
    feeds = [[seq for seq in range(0, 300 * stride, stride) if rng.random() < 0.8] for _ in "AB"]
    sides = [iter(feed) for feed in feeds]
    turns = [side for side, feed in zip(sides, feeds, strict=True) for _ in feed]
    rng.shuffle(turns)
    passed = merged(merger, *map(next, turns)) + [out.seq for out in merger.overdue(0)]
    assert passed == sorted({*feeds[0], *feeds[1]})
    assert outcomes["duplicate"] == len(turns) - len(passed)


def test_with_one_feed_dead_only_a_gap_is_waited_for_and_only_so_long():
    merger = Merger(2, Counter())
    assert merged(merger, 1, 1, 2, 3, 5, 6, now=10) == [1, 2, 3]
    assert [[out.seq for out in merger.overdue(before)] for before in (9, 10)] == [[], [5, 6]]
    assert merged(merger, 4, 7) == [7]


def test_a_feed_may_restart_its_numbering_while_the_other_lags():
    merger = Merger(2, Counter())
    assert merged(merger, 900, 900) == [900]
    assert merged(merger, 1, time=START + 2 * HOUR) + merged(merger, 901) == []
    assert merged(merger, 1, 2, time=START + 2 * HOUR) == [1, 2]


def test_a_gap_is_not_given_up_while_a_caller_waits_for_room(kinesis, monkeypatch):
    now = [times.now()]
    monkeypatch.setattr(times, "now", lambda: now[0])

    def takes_slowly():
        now[0] += HOUR
        producer._release(everything=False)
        return True

    with Producer("kinesis://ticks", feeds=2, linger_sec=3600) as producer:
        producer.send([tick(10), tick(10), tick(12)])
        producer._capacity, kinesis.takes = 1, takes_slowly
        producer.send(tick(11))
    assert kinesis.seqs == {"A": [10, 11, 12]}


def test_the_thread_outlives_any_error(kinesis):
    kinesis.raises = RuntimeError()
    with Producer("kinesis://ticks", linger_sec=0.01) as producer:
        producer.send(tick(1))
        wait_until(lambda: producer._has_failed, "the failure")
        kinesis.raises = None
        wait_until(lambda: kinesis.seqs["A"] == [1], "the tick")
