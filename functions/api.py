"""The API and the pages behind the links in mail, for an HTTP API with payload format 2.0."""

from collections.abc import Callable
from functools import cache

from apig_wsgi import make_lambda_handler

from functions import runtime
from functions.runtime import Context, Event
from tocsin.web.app import create_app


def handle(event: Event, context: Context) -> Event:
    reply = _handler()(event, context)
    if event["requestContext"]["http"]["method"] != "GET":
        runtime.services().meter.flush()  # no thread runs between two invocations
    return reply


@cache
def _handler() -> Callable[[Event, Context], Event]:
    return make_lambda_handler(create_app(runtime.services()))
