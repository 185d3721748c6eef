"""The fuzzer's seeds, with no fuzzer. This also keeps the targets in step with the kernel."""

import pytest

from tests.fuzz import targets
from tests.fuzz.seeds import seeds_by_target
from tests.fuzz.twins import Twins


@pytest.fixture(scope="module")
def twins():
    return Twins()


@pytest.mark.parametrize("name", targets.TARGETS)
def test_every_seed_is_taken_and_gives_the_same_uncompiled(twins, name):
    for data in seeds_by_target()[name]:
        outcome = twins.check(name, data)
        assert outcome
        assert "invalid_frame" not in outcome


def test_the_twin_is_plain_python(twins):
    functions = (twins.uncompiled.read_price, twins.uncompiled.screening.Screen.update)
    assert [type(each).__name__ for each in functions] == ["function"] * 2
