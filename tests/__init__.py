import pytest

pytest.register_assert_rewrite("tests.harness", "tests.engine.scenario", "tests.faults")
