"""Makes something happen at an exact point of another operation, with no threads and no sleeps."""

from contextlib import contextmanager
from unittest import mock

import pytest


class Killed(BaseException):
    """The process died here. No `except Exception` gets to tidy up."""


@contextmanager
def just_before(owner, name, action, *, call=1):
    """Runs `action` ahead of that call of `owner.name`, and proves that it did."""
    original, calls = getattr(owner, name), []

    def interposed(*args, **kwargs):
        calls.append(None)
        if len(calls) == call:
            action()
        return original(*args, **kwargs)

    with mock.patch.object(owner, name, interposed):
        yield
    assert len(calls) >= call, f"{name} was called only {len(calls)} times"


def raising(error):
    def action():
        raise error

    return action


@contextmanager
def killed_at(owner, name, *, call=1):
    with pytest.raises(Killed), just_before(owner, name, raising(Killed), call=call):
        yield
