"""Reading ticks. The quick readings must give what the general functions do, errors included."""

from collections import ChainMap
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from math import nextafter
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.errors import Invalid
from tocsin.prices.kernel import ticks
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.reading import read_ticks
from tocsin.prices.kernel.ticks import IN_STOCK, SOLD_OUT, Tick, read_price, read_tick, read_time
from tocsin.prices.rules.numbers import parse_price
from tocsin.prices.rules.symbol import AssetType
from tocsin.times import parse_time

NOW = 1_784_295_000_000_000
SAMPLES = 3000


def outcome(read, *arguments):
    try:
        return repr(read(*arguments))  # which tells 0.0 from -0.0, and 1 from 1.0
    except Invalid as error:
        return error.code, error.detail, error.field


def differing(quick, general, values):
    return [value for value in values if outcome(quick, value) != outcome(general, value)]


def columns(batch):
    return {name: list(column) for name, column in vars(batch).items()}


def neighbours(number):
    return nextafter(number, 0), number, nextafter(number, 1e300)


def numerals(random):
    """Numbers of every length, most of whose digits are those that rounding turns on."""
    for _ in range(SAMPLES):
        alphabet = random.choice(["0123456789", "09", "059", "0005", "4999"])
        digits = "".join(random.choices(alphabet, k=random.randint(1, 32)))
        point = random.randint(0, len(digits))
        yield random.choice([digits, f"{digits[:point]}.{digits[point:]}"])


def in_each_type(texts):
    for text in texts:
        yield from (text, Decimal(text), int(Decimal(text)), *neighbours(float(text)))


def misspelt(text):
    for place in range(len(text) + 1):
        yield text[:place]
        for character in ["", *"0369.:-+/ TtZze_,\n\x00٣"]:
            yield text[:place] + character + text[place + 1 :]
            yield text[:place] + character + text[place:]


anything = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.floats().map(np.float64),
    st.decimals(),
    st.text("0123456789.-+e "),
    st.binary(max_size=3),
    st.datetimes(timezones=st.sampled_from([None, UTC])),
)


@given(anything)
@settings(max_examples=300)
def test_any_value_is_read_as_the_general_functions_read_it(value):
    assert outcome(read_price, value) == outcome(parse_price, value)
    assert outcome(read_time, value) == outcome(parse_time, value)


def test_numbers_of_every_length_and_type_are_read_exactly():
    values = list(in_each_type(numerals(Random(1))))
    assert differing(read_price, parse_price, values) == []
    assert differing(read_time, parse_time, values) == []


def test_prices_that_lie_half_way_are_rounded_exactly():
    random = Random(2)
    halves = (
        f"{Decimal(f'{random.randrange(10**14, 10**15)}5').scaleb(-random.randint(0, 25)):f}"
        for _ in range(SAMPLES)
    )
    assert differing(read_price, parse_price, in_each_type(halves)) == []


def test_numbers_at_each_boundary_are_read_exactly():
    edges = [Decimal(10) ** power for power in range(-24, 23)] + [Decimal(2**63), Decimal("4e9")]
    steps = [0, *(sign * Decimal(10) ** -power for power in (14, 15, 16, 19) for sign in (1, -1))]
    values = list(in_each_type(f"{edge * (1 + step):f}" for edge in edges for step in steps))
    assert differing(read_price, parse_price, values) == []
    assert differing(read_time, parse_time, values) == []


def test_epoch_seconds_in_a_float_are_cut_off_where_their_digits_are():
    random = Random(3)
    moments = (random.randrange(2 ** random.randint(20, 54)) / 10**6 for _ in range(SAMPLES))
    assert differing(read_time, parse_time, (n for m in moments for n in neighbours(m))) == []


def test_the_ends_of_every_month_are_read_exactly():
    days = [
        f"{year}-{month:02}-{day:02}T00:00:00+23:59"
        for year in (*range(1968, 1974), *range(1999, 2030), *range(2096, 2102))
        for month in range(14)
        for day in (0, 1, 28, 29, 30, 31, 32)
    ]
    assert differing(read_time, parse_time, days) == []


@pytest.mark.parametrize(
    "text",
    [
        "2013-10-07T13:30:00Z",
        "2024-02-29 23:59:59.1234567-04:30",
        "2013-10-07T20:50:50.1+20:50",
        "2013-10-07T13:30:00.0123456789012345678901Z",
        "1381152600.125",
        "167.57",
    ],
)
def test_a_slip_in_a_usual_spelling_is_read_as_the_general_functions_read_it(text):
    assert differing(read_time, parse_time, misspelt(text)) == []
    assert differing(read_price, parse_price, misspelt(text)) == []


def test_the_usual_spellings_need_no_general_function(monkeypatch):
    for name in ("parse_price", "parse_time", "is_name", "whole_number"):
        monkeypatch.setattr(ticks, name, None)
    prices = ["167", 167, 167.0, Decimal("167.00"), nextafter(167, 0), "166.9999999999999999"]
    times = ["2026-07-17T13:30:00Z", "2026-07-17T09:30:00.000000001-04:00", NOW, NOW // 1000]
    times += [NOW / 1e6, NOW / 1e3, str(NOW * 1000), Decimal(NOW).scaleb(-6), None]
    read = {
        read_tick({"symbol": "SPY", "price": price, "ts": ts, "seq": 1, "currency": "USD"}, NOW)
        for price in prices
        for ts in times
    }
    assert read == {Tick("SPY", 167, NOW, 1, "USD")}


class Listed(StrEnum):
    SPY = "SPY"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"symbol": Listed.SPY}, {}),
        ({"symbol": "é" * 255}, {"symbol": "é" * 255}),
        ({"in_stock": False, "price": "junk"}, {"price": SOLD_OUT}),
        ({"in_stock": True, "price": None}, {"price": IN_STOCK}),
        ({"in_stock": True}, {}),
        ({"seq": 2**63 - 1}, {"seq": 2**63 - 1}),
        ({"seq": "7.0"}, {"seq": 7}),
        ({"currency": "C" * 16}, {"currency": "C" * 16}),
        ({"asset_type": "product"}, {"asset_type": AssetType.PRODUCT}),
        ({"asset_type": AssetType.STOCK}, {"asset_type": AssetType.STOCK}),
        ({"ts": datetime(1970, 1, 1, tzinfo=UTC) - timedelta(microseconds=1)}, {"time": -1}),
    ],
)
@pytest.mark.parametrize("mapping", [dict, ChainMap])
def test_any_mapping_is_a_tick(mapping, fields, expected):
    tick = read_tick(mapping({"symbol": "SPY", "price": 2} | fields), NOW)
    assert tick == Tick("SPY", 2, NOW)._replace(**expected)


BAD_FIELDS = [
    ("symbol", "invalid_symbol", ["", "S" * 256, "S\n", "S\x7f", 5, None]),
    ("currency", "invalid_currency", ["", "C" * 17, "\x1f", 5]),
    ("in_stock", "invalid_in_stock", [0, 1, "true"]),
    ("price", "invalid_price", [True, "$2", []]),
    ("ts", "invalid_time", [True, date(2026, 1, 1), "2026-07-17T13:30:00"]),
    ("seq", "invalid_seq", [-1, 2**63, True, 1.5]),
    ("asset_type", "invalid_asset_type", ["Stock", "", [], 0]),
]


@pytest.mark.parametrize("mapping", [dict, ChainMap])
@pytest.mark.parametrize("first", range(len(BAD_FIELDS)))
def test_the_first_bad_field_is_the_reason(mapping, first):
    name, code, values = BAD_FIELDS[first]
    rest = {"symbol": "SPY", "price": 2} | {n: bad[0] for n, _, bad in BAD_FIELDS[first:]}
    assert {outcome(read_tick, mapping(rest | {name: v}), NOW)[0] for v in values} == {code}


items = st.none() | st.fixed_dictionaries(
    {"symbol": st.sampled_from(["A", "B", ""]), "price": st.sampled_from([1, "2.5", None])},
    optional={
        "seq": st.integers(0, 9),
        "ts": st.integers(0, 9),
        "currency": st.sampled_from(["USD", "EUR"]),
        "asset_type": st.sampled_from(["stock", "product"]),
    },
)


@given(st.lists(items))
def test_a_batch_has_what_each_tick_alone_gives(given):
    batch, errors = read_ticks(given, NOW)
    valid = [read_tick(item, NOW) for index, item in enumerate(given) if index not in errors]
    assert columns(batch) == columns(TickBatch.of(valid))
    for index, error in errors.items():
        assert outcome(read_tick, given[index], NOW) == (error.code, error.detail, None)


def test_a_generator_of_any_length_may_reuse_one_dict():
    def generated():
        fields = {}
        for number in range(500):
            fields.update(symbol=f"S{number // 2}", price=number)
            yield fields

    batch, _ = read_ticks(generated(), NOW)
    expected = TickBatch.of([Tick(f"S{number // 2}", number, NOW) for number in range(500)])
    assert columns(batch) == columns(expected)
