"""Spares a simulated process from compiling its routes and its SQL at each restart."""

from contextlib import contextmanager
from functools import cache
from unittest import mock

import sqlalchemy as sa

from tocsin.storage import database
from tocsin.testing import stepper
from tocsin.web import app

_bare_app = cache(app._bare_app)
_chosen = {}


@cache
def _engine(server, make=database._postgresql_engine):
    engine = make(server)
    sa.event.listen(engine, "do_connect", lambda *given: given[-1].update(_chosen))
    return engine


def _engine_for(url):
    _chosen["dbname"] = url.database
    return _engine(url.set(database="postgres"))


@contextmanager
def quick_restarts():
    with (
        mock.patch.object(app, "_bare_app", _bare_app),
        mock.patch.object(stepper, "create_app", app._api_of),
        mock.patch.object(database, "_postgresql_engine", _engine_for),
    ):
        yield
