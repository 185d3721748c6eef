import pytest

from tests.delivery.conftest import app_with, receiver, settings

__all__ = ["app_with", "receiver", "settings"]


@pytest.fixture
def ada(app):
    """A Tocsin in which Ada has a confirmed address."""
    app.email()
    return app
