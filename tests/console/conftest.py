import pytest

from tests.console.person import signed_in


@pytest.fixture
def ada(app):
    return signed_in(app)
