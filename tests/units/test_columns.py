"""Ticks given as columns: each row must be read as the same values in a dict are."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from math import inf, nan

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.units.test_frames import ticks_of
from tocsin import TocsinError, pack_ticks
from tocsin.errors import Invalid
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.ticks import Tick, read_tick
from tocsin.producer.column_ticks import read_columns

NOW = 1_784_000_000_000_000
NOON = datetime(2026, 7, 17, 12, tzinfo=UTC)
NOON_US = 1_784_289_600_000_000


def read(table=None, utc=False, **keywords):
    """A tick for each good row and None for each other, and the count of each reason."""
    rows, refusals = read_columns(table, keywords, utc, NOW)
    ticks = [
        None if is_bad else Tick(rows.symbols[symbol], *numbers, *rows.labels[label])
        for is_bad, symbol, label, *numbers in zip(refusals.of_row, *rows[2:], strict=True)
    ]
    return ticks, refusals.counts()


def read_singly(columns):
    ticks, reasons = [], Counter()
    for values in zip(*columns.values(), strict=True):
        try:
            ticks.append(read_tick(dict(zip(columns, values, strict=True)), NOW))
        except Invalid as error:
            ticks.append(None)
            reasons[error.code] += 1
    return ticks, reasons


def near(*numbers):
    return st.builds(int.__add__, st.sampled_from(numbers), st.integers(-1, 1))


WHOLE = st.integers(-(2**63), 2**63 - 1) | near(0, 10**9, 10**11, 10**14, 10**15, 10**17)
FLOATS = st.floats(allow_nan=False) | st.integers(-(10**16), 10**16).map(lambda n: n / 10**6)
NAMES = st.sampled_from(["A", "B", "株", "A long name of a product", "", "a\nb", "x" * 256])
# For each field, the kinds of value that one column may hold.
KINDS = {
    "symbol": [st.sampled_from("AB"), st.sampled_from("AB"), NAMES, WHOLE],
    "price": [FLOATS, WHOLE, st.sampled_from(["1.5", "x"]), st.decimals(0, 99, places=2)],
    "ts": [WHOLE, FLOATS, st.sampled_from(["2026-07-17T12:00:00Z", "noon"]), st.just(NOON)],
    "seq": [WHOLE, FLOATS, st.integers(0, 9).map(float), st.booleans()],
    "currency": [st.sampled_from(["USD", "GBp"]), NAMES],
    "asset_type": [st.sampled_from(["stock", "product", "bond"])],
    "in_stock": [st.booleans(), st.integers(0, 1)],
}


def chunked(values):
    array = pa.array(values)
    return pa.chunked_array([array[:1], array[:0], array[1:]])


FORMS = {
    "list": list,
    "objects": lambda values: np.array(values, object),
    "numpy": lambda values: np.array(values).repeat(2)[::2],
    "nullable": pd.array,
    "categorical": lambda values: pd.Series(pd.array(values)).astype("category"),
    "arrow": chunked,
    "dictionary": lambda values: chunked(values).dictionary_encode(),
    "arrow in pandas": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(chunked(values))),
}


@st.composite
def tables(draw):
    size, columns = draw(st.integers(1, 5)), {}
    for name, kinds in KINDS.items():
        if name in ("symbol", "price") or draw(st.booleans()):
            kind = draw(st.sampled_from(kinds))
            kind = kind | st.none() if draw(st.booleans()) else kind
            columns[name] = draw(st.lists(kind, min_size=size, max_size=size))
    return columns


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=40)
@given(tables())
def test_each_row_is_read_as_its_dict_is(form, columns):
    given_as = {name: FORMS[form](values) for name, values in columns.items()}
    assert read(given_as) == read_singly(columns)


def test_mixed_types_in_a_list_are_not_taken_for_each_other():
    columns = {
        "symbol": ["A", 1, "1", "A", "A", "A", ["A"]],
        "price": [1, 1, True, "2", Decimal("3.5"), 2**70, 1],
        "in_stock": [True, None, None, 1, None, None, None],
    }
    assert read(columns) == read_singly(columns)


@pytest.mark.parametrize(
    "table",
    [
        dict,
        pd.DataFrame,
        pa.table,
        pa.record_batch,
        lambda columns: pd.DataFrame(columns).to_records(),
    ],
)
def test_a_table_is_packed_as_its_rows_are(table):
    columns = {
        "symbol": list("BAB"),
        "price": [1.5, 2, 0.1 + 0.2],
        "ts": [3, 2, 1],
        "size": [0] * 3,
    }
    rows = pd.DataFrame(columns).to_dict("records")
    assert pack_ticks(table(columns)) == pack_ticks(rows)
    replaced = [row | {"symbol": "C", "currency": "USD"} for row in rows]
    assert pack_ticks(table(columns), symbol="C", currency=np.str_("USD")) == pack_ticks(replaced)


@pytest.mark.parametrize("kind", [str, object, np.dtypes.StringDType()])
def test_thousands_of_symbols_are_told_apart(kind):
    symbols = [f"PRODUCT-{number % 1500}" for number in range(3000)]
    batch = frames.decode(pack_ticks(symbol=np.array(symbols, kind), price=1, seq=range(3000)))
    found = [(tick.symbol, tick.seq) for tick in ticks_of(batch)]
    assert found == sorted(zip(symbols, range(3000), strict=True))


def times_in(ts, utc=False):
    return [tick and tick.time for tick in read(symbol="A", price=1, ts=ts, utc=utc)[0]]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_times_with_a_zone_are_read_in_any_unit(unit):
    local = pd.DatetimeIndex(["2026-07-17 08:00", None], tz="America/New_York").as_unit(unit)
    series = pd.Series(local)
    for ts in (local, series, series.astype("category"), list(local), pa.array(local)):
        assert times_in(ts) == [NOON_US, NOW]


@pytest.mark.parametrize("form", [np.asarray, pd.Series, pa.array, pd.Categorical])
def test_times_with_no_zone_are_refused_unless_they_are_said_to_be_utc(form):
    ts = form(np.array(["2026-07-17T12:00:00.000001999", "NaT"], "datetime64[ns]"))
    with pytest.raises(TocsinError, match="utc=True"):
        times_in(ts)
    assert times_in(ts, utc=True) == [NOON_US + 1, NOW]


def test_single_times_with_no_zone_are_likewise_not_guessed_at():
    ts = [NOON.replace(tzinfo=None), np.datetime64("2026-07-17T12")]
    assert (times_in(ts), times_in(ts, utc=True)) == ([None, None], [NOON_US, NOON_US])


def test_a_datetime_is_never_taken_for_an_epoch_number_and_never_overflows():
    ts = np.array([1, 2**64 // 10**6 + 10**9, -(10**11)], "datetime64[s]")
    assert times_in(ts, utc=True) == [10**6, None, None]
    assert times_in(np.array([-1], "datetime64[ns]"), utc=True) == [-1]


@pytest.mark.parametrize("form", [np.asarray, list, pa.array, pd.array, pd.Categorical])
def test_a_float32_price_is_the_decimal_that_it_prints_as(form):
    ticks, _ = read(symbol="A", price=form(np.array([250.13, 0.1, 250.13], np.float32)))
    assert [tick.price for tick in ticks] == [250.13, 0.1, 250.13]


def test_one_arrow_float32_for_all_rows_is_the_decimal_that_it_prints_as():
    ticks, _ = read(symbol=["A", "B"], price=pa.scalar(250.13, pa.float32()))
    assert [tick.price for tick in ticks] == [250.13, 250.13]


@pytest.mark.parametrize(
    "symbols",
    [
        np.array(["É".encode(), b"\xff", b"B"]),
        pa.array(["É", None, "B"], pa.string_view()),
        pa.chunked_array([["É", None], ["B"]], pa.string_view()),
    ],
)
def test_symbols_may_be_bytes_or_views(symbols):
    ticks, _ = read(symbol=symbols, price=1)
    assert [tick and tick.symbol for tick in ticks] == ["É", None, "B"]


@pytest.mark.parametrize("form", [np.array, lambda values: np.array(values, object)])
def test_nan_is_a_field_left_out(form):
    ticks, reasons = read(
        symbol="A",
        price=form([1, nan, nan, nan]),
        seq=form([nan, 2, 3, 4]),
        ts=form([nan, 1, 1, 1]),
        currency=form([nan] * 4),
        in_stock=[nan, True, False, pd.NA],
    )
    assert ticks == [Tick("A", 1, NOW), Tick("A", inf, 10**6, 2), Tick("A", -inf, 10**6, 3), None]
    assert reasons == {"invalid_price": 1}


def test_a_masked_value_is_a_field_left_out():
    masked = np.ma.array([1, 2], mask=[False, True])
    assert read(symbol="A", price=masked) == ([Tick("A", 1, NOW), None], {"price_missing": 1})


@pytest.mark.parametrize("form", FORMS)
def test_columns_may_be_empty(form):
    columns = {"symbol": ["A"], "price": [1.5], "ts": [1], "in_stock": [True], "currency": ["USD"]}
    assert read({name: FORMS[form](values)[:0] for name, values in columns.items()}) == ([], {})


def test_packing_no_rows_is_refused():
    with pytest.raises(TocsinError, match="at least one tick"):
        pack_ticks(symbol="", price=[], currency="USD")


def test_packing_names_the_first_bad_row():
    with pytest.raises(TocsinError) as raised:
        pack_ticks(symbol=["A", "A", ""], price=[1, 1e30, 1])
    assert (raised.value.code, raised.value.field) == ("price_out_of_range", "ticks[1]")


@pytest.mark.parametrize(
    ("table", "keywords", "field", "cause"),
    [
        (None, {"symbol": ["A"], "price": [1, 2]}, "price", "2 rows, and symbol has 1"),
        ({"ticker": ["A"], "price": [1]}, {}, "symbol", "Give a column"),
        ({"symbol": ["A"], "close": [1]}, {}, "price", "Give a column"),
        (None, {"symbol": "A", "price": np.ones((2, 2))}, "price", "a value for each row"),
        (None, {"symbol": {"A", "B"}, "price": 1}, "symbol", "a value for each row"),
        (pd.DataFrame([[1, 2]], columns=["price"] * 2), {"symbol": "A"}, "price", "several"),
        ([{"symbol": "A", "price": 1}], {}, "table", "not list"),
    ],
)
def test_columns_that_make_no_table_are_refused(table, keywords, field, cause):
    with pytest.raises(TocsinError, match=cause) as raised:
        read(table, **keywords)
    assert (raised.value.code, raised.value.field) == ("invalid_columns", field)


def test_a_misspelt_keyword_is_not_ignored():
    with pytest.raises(TypeError, match="'time' is not a field"):
        pack_ticks(symbol="A", price=[1], time=[1])
