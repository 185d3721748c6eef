import logging
import signal
import threading

import click

from tocsin import roles
from tocsin.errors import Misconfigured
from tocsin.settings import Settings
from tocsin.wiring import open_services

log = logging.getLogger(__name__)


@click.command()
@click.argument("role", type=click.Choice([*roles.NAMES, "all"]))
def worker(role: str) -> None:
    """Run one background role, or all of them, until SIGTERM.

    \b
    recorder    writes fires and quotes from Redis to the database
    relay       applies edits that the API couldn't
    rebuilder   builds what Redis has lost of the indexes
    upkeep      takes checkpoints, and tidies up
    scheduler   makes the digests of jobs that are due
    reconciler  looks each night for job matches that were missed
    dispatcher  puts the deliveries that are due on the queue
    sender      sends them

    Any number of each may run at once.
    """
    settings = Settings.from_environment()
    if settings.embedded:
        raise Misconfigured(
            "bad_setting",
            "A worker needs an index that it shares. Without one, `tocsin serve` runs every role.",
            "TOCSIN_REDIS_URL",
        )
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    names = roles.NAMES if role == "all" else [role]
    with open_services(settings) as services, roles.running(services, names):
        log.info("Running: %s", ", ".join(names))
        stop.wait()
