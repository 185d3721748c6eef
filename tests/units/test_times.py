from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.errors import Invalid
from tocsin.times import EARLIEST, LATEST, format_time, parse_time


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-07-18T13:32:10.140Z",
        "2026-07-18t13:32:10.14z",
        "2026-07-18 09:32:10.140000999-04:00",
        1784381530.14,
        Decimal("1784381530.14"),
        "1784381530.14",
        1784381530140,
        1784381530140000,
        1784381530140000999,
    ],
)
def test_spellings_of_one_time(spelling):
    assert format_time(parse_time(spelling)) == "2026-07-18T13:32:10.140Z"


@pytest.mark.parametrize(("edge", "micros_below"), [(11, 10**6), (14, 1000), (17, 1)])
def test_where_the_units_of_an_epoch_change(edge, micros_below):
    assert parse_time(10**edge - 1) == (10**edge - 1) * micros_below
    assert parse_time(10**edge) == 10**14


@pytest.mark.parametrize(
    "given", ["2026-07-18", "2026-07-18T13:32:10", "0001-01-01T00:00:00Z", True, 1e30, float("nan")]
)
def test_what_is_not_a_time(given):
    with pytest.raises(Invalid):
        parse_time(given)


@given(st.integers(EARLIEST, LATEST))
def test_a_time_reads_back(moment):
    assert parse_time(format_time(moment)) == moment
