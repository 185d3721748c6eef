"""The kernel's table of symbol names gives what a dict would."""

from hypothesis import given
from hypothesis import strategies as st

from tocsin.prices.kernel.name_table import UNKNOWN, NameTable

# From few letters, so that many are the start of another.
names = st.builds(lambda size, end: "x" * size + end, st.integers(0, 36), st.text("xé", max_size=2))
# With the factor 2^32, a name's hash is 0 whatever the name, so all of them collide.
factors = st.sampled_from([0, 2**32])


@given(factors, st.lists(st.dictionaries(names, st.integers(0, 2**42))), st.lists(names))
def test_names_are_found_even_when_their_hashes_collide(factor, added, asked):
    table, known = NameTable(factor), {}
    for some in added:
        table.add(some)
        known |= some
    asked += known
    assert table.find(asked).tolist() == [known.get(name, UNKNOWN) for name in asked]
    assert len(table) == len(known)


def test_no_name_is_lost_as_the_table_grows():
    table, known = NameTable(), [f"amazon.in:B{number:09}" for number in range(5000)]
    for first in range(0, len(known), 100):
        table.add({known[number]: number for number in range(first, first + 100)})
    assert table.find(known).tolist() == list(range(len(known)))
