"""The binary tick frame of docs/tick-frame.md."""

import msgspec
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.units.strategies import decimals
from tocsin import TocsinError, pack_ticks
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.ticks import Tick
from tocsin.prices.rules.quote import NO_SEQ
from tocsin.prices.rules.symbol import AssetType
from tocsin.times import EARLIEST, LATEST

# The example of docs/tick-frame.md.
BODY = {
    "symbols": "AAPL\nBTC/USD",
    "counts": [1, b"\x02\x01"],
    "scales": [1, b"\x02\x00"],
    "digits": [
        [4, (25013).to_bytes(4, "little") + (100250).to_bytes(4, "little")],
        [1, b"\0\xfd\0"],
        1,
    ],
    "times": [[8, (1784381530140000).to_bytes(8, "little") * 2], [1, b"\0\x05\0"], 1000],
    "currencies": [None, "USD"],
}
TICKS = [
    Tick("AAPL", 250.13, 1784381530140000),
    Tick("AAPL", 250.10, 1784381530145000),
    Tick("BTC/USD", 100250, 1784381530140000, currency="USD"),
]


def frame_of(body, version=1):
    return b"\x89TCK" + bytes([version]) + zstandard.compress(msgspec.msgpack.encode(body))


def ticks_of(batch):
    runs = [run for run, count in enumerate(batch.counts) for _ in range(count)]
    return [
        Tick(
            batch.symbols[run],
            batch.price[row],
            batch.time[row],
            batch.seq[row],
            batch.currencies[run] if batch.currencies else None,
            batch.asset_types[run] if batch.asset_types else None,
        )
        for row, run in enumerate(runs)
    ]


def test_a_frame_of_version_1_written_from_the_manual_is_read():
    assert ticks_of(frames.decode(frame_of(BODY))) == TICKS


ANY_TICK = st.builds(
    Tick,
    st.sampled_from(["A", "A", "BTC/USD", "株 式", "x" * 255]),
    decimals.map(float) | st.sampled_from([250.13, 250.1]),
    st.integers(EARLIEST, LATEST),
    st.integers(NO_SEQ, 2**63 - 1),
    st.sampled_from([None, None, "GBp"]),
    st.sampled_from([None, None, *AssetType]),
)


@settings(max_examples=300)
@given(st.lists(ANY_TICK, min_size=1, max_size=12))
def test_any_ticks_come_back_exactly(ticks):
    assert ticks_of(frames.decode(frames.encode(TickBatch.of(ticks)))) == ticks


def test_packing_takes_the_fewest_places_the_least_widths_and_the_greatest_units():
    body = zstandard.decompress(frames.encode(TickBatch.of(TICKS))[5:])
    assert msgspec.msgpack.decode(body) == BODY | {
        "digits": [BODY["digits"][0], [1, b"\0\xff\0"], 3],
        "times": [BODY["times"][0], [1, b"\0\x01\0"], 5000],
    }


def test_columns_wrap_at_64_bits():
    seqs = [[1, b"\x05\x07"], [1, b"\x09\x04\x09"], 2**62]
    assert frames.decode(frame_of(BODY | {"seqs": seqs})).seq.tolist() == [5, 5, 7]


@given(st.lists(st.text("AB é株", min_size=1, max_size=11).map("ABABABA".__add__), min_size=1))
def test_packing_sorts_symbols_however_alike_they_start(symbols):
    frame = pack_ticks({"symbol": symbol, "price": 1} for symbol in symbols)
    assert list(frames.decode(frame).symbols) == sorted(set(symbols))


def test_packing_groups_by_symbol_and_keeps_each_symbols_order():
    given = [("B", 2), ("A", 9), ("B", 1), ("A", 3)]
    frame = pack_ticks({"symbol": symbol, "price": price} for symbol, price in given)
    read = [tick[:2] for tick in ticks_of(frames.decode(frame))]
    assert read == [("A", 9), ("A", 3), ("B", 2), ("B", 1)]


def test_packing_names_the_tick_that_is_bad():
    with pytest.raises(TocsinError) as raised:
        pack_ticks([{"symbol": "A", "price": 1}, {"symbol": "A", "price": "dear"}])
    assert (raised.value.code, raised.value.field) == ("invalid_price", "ticks[1]")


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (b"", "doesn't start as one"),
        (frame_of(BODY, version=2), "has version 2"),
        (frame_of(BODY)[:-3], "not a tick frame"),
        (frame_of(BODY) + b"more", "not a tick frame"),
        (frame_of(bytes(2**26)), "over 64 MiB"),
        (frame_of(BODY | {"symbols": "AAPL\n"}), "empty or too long"),
        (frame_of(BODY | {"symbols": "AAPL\n" + "x" * 256}), "empty or too long"),
        (frame_of(BODY | {"symbols": "AAPL\nB\tC"}), "not printable"),
        (frame_of(BODY | {"symbols": "\n" * 10**6}), "up to 1,000,000 ticks"),
        (frame_of(BODY | {"counts": [1, b"\x03\x00"]}), "no ticks"),
        (frame_of(BODY | {"counts": [8, (2**62).to_bytes(8, "little") * 2]}), "up to 1,000,000"),
        (frame_of(BODY | {"counts": [1, b"\x02\x02"]}), "wrong length"),
        (frame_of(BODY | {"currencies": ["USD"]}), "wrong length"),
        (frame_of(BODY | {"scales": [1, b"\x02\xe0"]}), "price is out of range"),
        (frame_of(BODY | {"times": [*BODY["times"][:2], 2**60]}), "time is out of range"),
        (frame_of(BODY | {"extra": 1}), "unknown field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_refused_with_its_cause(frame, cause):
    with pytest.raises(TocsinError, match=cause):
        frames.decode(frame)


@settings(max_examples=500)
@given(st.data())
def test_a_damaged_frame_is_refused_or_holds_valid_ticks(data):
    body = bytearray(msgspec.msgpack.encode(BODY))
    for _ in range(data.draw(st.integers(1, 3))):
        body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    try:
        batch = frames.decode(frame_of(msgspec.Raw(bytes(body))))
    except TocsinError:
        return
    assert ticks_of(frames.decode(frames.encode(batch))) == ticks_of(batch)
