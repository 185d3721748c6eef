import pytest

pytest.register_assert_rewrite("tests.harness", "tests.engine", "tests.faults")
