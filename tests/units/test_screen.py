"""What the kernel sends to the index: which symbols, and which steps of their paths."""

from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.units.screening import Screening
from tocsin.prices.kernel.grouping import group
from tocsin.prices.kernel.packed import BLOCK, STEP
from tocsin.prices.kernel.ticks import SOLD_OUT, Tick
from tocsin.prices.rules import ids


def screened(*prices, cooling=inf):
    """The paths of these prices, one a microsecond, after 100 and in a zone from 90 to 110."""
    screening = Screening(slots=1)
    screening.take([Tick("0", 100.0, 0)])
    screening.zones[0] = (90, 110, cooling, 0)
    screening.take([Tick("0", float(price), time) for time, price in enumerate(prices, 1)])
    return screening.update.paths


@pytest.mark.parametrize(
    ("prices", "cooling", "steps"),
    [
        ((91, 109, 100), inf, []),
        ((101, 101, 111, 111, 100, 100), inf, [(101, 2), (111, 3), (100, 5), (100, 6)]),
        ((100, 100, 100), 2, [(100, 1), (100, 3)]),
        ((101, SOLD_OUT, SOLD_OUT, 101), inf, [(101, 1), (101, 2), (101, 4)]),
    ],
)
def test_a_path_has_each_change_from_just_before_the_zone_is_left(prices, cooling, steps):
    paths = screened(*prices, cooling=cooling)
    found = [np.frombuffer(path.steps, STEP)[["price", "time"]].tolist() for path in paths]
    assert found == ([steps] if steps else [])


@pytest.mark.parametrize("length", [1, 32, 33, 1000])
def test_each_block_has_the_range_of_its_steps(length):
    prices = range(200, 200 + length)
    (path,) = screened(*prices)
    blocks = [prices[first : first + 32] for first in range(0, length, 32)]
    assert np.frombuffer(path.blocks, BLOCK).tolist() == [(b[0], b[-1]) for b in blocks]


SYMBOL_IDS = st.builds(
    ids.symbol_id, st.sampled_from([0, 1, 255, 256]), st.sampled_from([0, 1, 256, 2**16, 2**32 - 1])
)


@given(st.lists(st.tuples(SYMBOL_IDS, st.integers(1, 3)), min_size=1))
def test_grouping_orders_symbols_by_id_and_keeps_each_ones_ticks_in_order(runs):
    run_ids, counts = map(np.array, zip(*runs, strict=True))
    grouped = group(run_ids, counts)
    found = [
        (ids.symbol_id(partition, grouped.slots[symbol]), row)
        for partition, own in grouped.partitions.items()
        for symbol in range(own.start, own.stop)
        for run in range(*grouped.first_runs[symbol : symbol + 2])
        for row in range(grouped.starts[run], grouped.ends[run])
    ]
    assert found == sorted((symbol_id, row) for row, symbol_id in enumerate(run_ids.repeat(counts)))
    assert len(grouped.slots) == len(set(run_ids))
