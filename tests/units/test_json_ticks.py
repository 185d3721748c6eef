"""The scanner of ticks in JSON must change nothing: not a number, a limit or an error."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.units.test_tick_reading import NOW, columns, numerals
from tocsin.prices.kernel import json_ticks
from tocsin.prices.kernel.reading import read_usual_json
from tocsin.streams import ticks
from tocsin.streams.ticks import read_json
from tocsin.text import MAX_JSON_DEPTH, MAX_JSON_VALUES

TICK = b'{"symbol":"SPY","price":167.57,"ts":"2013-10-07T13:30:00Z","seq":10,"x":null,"y":-0.5}'
FORMS = [TICK, b" [%s,\n%s]" % (TICK, TICK), b"%s\r\n\n%s\n" % (TICK, TICK)]


def outcome(data):
    outcomes = Counter()
    batch, faults = read_json(data, NOW, outcomes)
    return repr(columns(batch)), outcomes, [fault.args for fault in faults]


def differing(documents):
    quickly = {data: outcome(data) for data in documents}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ticks, "read_usual_json", lambda *_, **__: None)
        return [data[:200] for data in quickly if outcome(data) != quickly[data]]


@pytest.mark.parametrize("data", FORMS)
def test_the_usual_forms_need_no_general_parser(data, monkeypatch):
    monkeypatch.setattr(ticks, "items_in", None)
    monkeypatch.setattr(json_ticks, "parse_json", None)
    batch, faults = read_json(data, NOW, Counter())
    assert (batch.price.tolist(), faults) == ([167.57] * data.count(b"SPY"), [])


def test_a_price_is_rounded_from_its_digits_and_not_from_a_float():
    data = b'[{"symbol":"A","price":1.00000000000000500001},{"symbol":"A","price":1e-400}]'
    outcomes = Counter()
    assert read_json(data, NOW, outcomes)[0].price.tolist() == [1.00000000000001]
    assert outcomes == {"price_out_of_range": 1}


@pytest.mark.parametrize("field", ["price", "ts", "seq"])
def test_numbers_of_every_length_keep_their_value(field):
    numbers = [text.strip("0.") or "0" for text in numerals(Random(4))]
    numbers += ["-0", "-0.0", "0.0", "7.0", "1E2", "1e400", "-1.5", "9" * 20, "9" * 200]
    numbers += [f'"{number}"' for number in numbers[::5]]
    lines = [f'{{"symbol":"A","price":1,"{field}":{number}}}'.encode() for number in numbers]
    documents = [b"\n".join(lines[first : first + 16]) for first in range(0, len(lines), 16)]
    assert all(read_usual_json(data, NOW, 16, may_be_lines=True) for data in documents)
    assert differing(documents) == []


def test_a_tick_that_is_not_plain_keeps_its_place_and_leaves_the_rest_to_the_scanner():
    others = '{"symbol":"É\\"","price":-1e0},{"symbol":"A"}'.encode()
    batch, errors = read_usual_json(b"[%s,%s,%s]" % (TICK, others, TICK), NOW, 4)
    assert (batch.symbols, batch.price.tolist()) == (["SPY", 'É"', "SPY"], [167.57, -1, 167.57])
    assert {index: error.code for index, error in errors.items()} == {2: "price_missing"}


def test_each_value_of_each_field_is_read_as_the_general_rules_read_it():
    documents = [
        b'{%s"symbol":"A","price":1,"ts":2,"seq":3,"currency":"C"%s}' % around
        for key in KEYS
        for value in VALUES
        for around in [(b'"%s":%s,' % (key, value), b""), (b"", b',"%s":%s' % (key, value))]
    ]
    assert differing(documents) == []


@pytest.mark.parametrize("data", FORMS)
def test_a_slip_anywhere_is_treated_as_the_general_parser_treats_it(data):
    slips = [b"", *(bytes([byte]) for byte in b'0-.e,"\\{]\n \x00\x0c\xff'), b"\\ud800"]
    places = range(len(data) - len(TICK) - 3 if len(data) > len(TICK) else 0, len(data) + 1)
    documents = [
        data[:place] + slip + data[place + replaced :]
        for place in places
        for slip in slips
        for replaced in (0, 1)
    ]
    assert differing(documents) == []


VALUES = [
    *b'"A" "" "2.5" "stock" "\\u0041" "\\ud800" "\xc3\xa9" "\xed\xa0\x80" "{" "\\x"'.split(),
    *b"1 -1 01 2.50 1. 1e999 NaN -Infinity true false null [] {} [1.5,{}]".split(),
    *b'"null" "true" "7" nul truex 0 00 .5 - -.5 1.2.3 2013-10-07T13:30:00Z "\x7f"'.split(),
    *(b'"%s"' % (b"x" * length) for length in (16, 17, 255, 256)),
    b"9" * 5000,
]
KEYS = b"symbol price pr\\u0069ce in_stock ts seq currency asset_type x symbols".split()
values, keys = st.sampled_from(VALUES), st.sampled_from(KEYS)
objects = st.lists(st.tuples(keys, values), max_size=3).map(
    lambda pairs: b'{"symbol":"A","price":1%s}' % b"".join(b',"%s":%s' % pair for pair in pairs)
)


@given(
    st.lists(objects | values, max_size=3) | st.lists(objects, max_size=3),
    st.sampled_from([b",", b"\n", b"\r", b" ", b"\n \n", b""]),
    st.sampled_from([b"%s", b"[%s]", b"\xef\xbb\xbf%s", b"[%s]\n[]"]),
)
@settings(max_examples=200)
def test_any_document_is_treated_as_the_general_parser_treats_it(items, between, around):
    assert differing([around % between.join(items)]) == []


def test_an_unknown_field_counts_towards_the_depth():
    nested = [
        form.replace(b"null", b"[" * depth + b"]" * depth, 1)
        for form in FORMS
        for depth in (*range(MAX_JSON_DEPTH - 3, MAX_JSON_DEPTH + 1), 5000)
    ]
    assert differing(nested) == []


def test_unknown_fields_count_towards_the_values():
    data = b'[{"symbol":"A","price":1%s}]' % (b',"":0' * (MAX_JSON_VALUES - 2))
    assert read_usual_json(data, NOW, 10) is None


def test_the_limits_on_items_and_lines_hold(monkeypatch):
    monkeypatch.setattr(ticks, "MAX_JSON_TICKS", 3)
    documents = [
        around % between.join([TICK] * count)
        for around, between in [(b"[%s]", b","), (b"%s", b"\n"), (b"%s\n", b"\n"), (b"%s", b"\r\r")]
        for count in range(6)
    ]
    assert differing(documents) == []
