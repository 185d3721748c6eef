import signal
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from tocsin.cli import feed_sources, output, reading
from tocsin.cli.feed_sources import Feed
from tocsin.errors import Misconfigured, TocsinError
from tocsin.prices.files.prices import Hints
from tocsin.producer.base import Buffered
from tocsin.producer.job_events import JobProducer
from tocsin.producer.outlets import Token
from tocsin.producer.ticks import Producer, send_read
from tocsin.settings import DEFAULT_PARTITIONS, Settings
from tocsin.web.tokens import Scope, issue_token
from tocsin.wiring import secret_key

_TOKEN_DAYS = 0.01


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=reading.FILE_OR_PIPE)
@click.option("--to", help="A service's address, kinesis://STREAM, or a stream's ARN.")
@click.option(
    "--feeds",
    type=click.IntRange(1),
    help="How many redundant feeds the ticks come from. By default, one for each SOURCE.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=20,
    show_default=True,
    help="Seconds to go on trying while nothing gets through.",
)
@reading.price_options
def feed(
    sources: tuple[str, ...], to: str | None, feeds: int | None, timeout: float, **hinted: Any
) -> None:
    """Send the prices or the postings in SOURCE to a running Tocsin, or to Kinesis.

    Files are as for `replay` and `match`, and are checked whole before anything is sent. Several
    price files are merged by time and `seq`. With -, JSON Lines are sent as they come.

    They go to TOCSIN_TICK_STREAM or TOCSIN_JOB_STREAM if that is set, or else to the service at
    TOCSIN_PUBLIC_URL, with TOCSIN_TOKEN or a token made from this machine's secret.
    """
    settings = Settings.from_environment()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tocsin-")))
        found = feed_sources.open_feed(sources, Hints(**hinted), folder, stack)
        stream = settings.job_stream if found.is_of_jobs else settings.tick_stream
        to = to or (f"kinesis://{stream}" if stream else settings.links_url)
        token = _token(settings) if to.startswith("http") else None

        send: Callable[[Any], None]
        producer: Buffered[Any]
        if found.is_of_jobs:
            producer = jobs = JobProducer(to, token=token, timeout_sec=timeout)
            send = jobs.send
        else:
            producer = ticks = Producer(
                to,
                token=token,
                partitions=settings.partitions or DEFAULT_PARTITIONS,
                feeds=feeds or len(sources),
                timeout_sec=timeout,
            )
            send = partial(send_read, ticks)
        with _reporting(producer, found, to), suppress(KeyboardInterrupt):
            for item in found.items:
                send(item)
    if found.faults:
        raise click.ClickException(f"Lines that couldn't be read: {found.faults:,}.")


def _token(settings: Settings) -> Token:
    if settings.token is not None:
        return settings.token
    if settings.secret_key is None and not settings.embedded:
        raise Misconfigured("bad_setting", "Set it, or TOCSIN_SECRET_KEY.", "TOCSIN_TOKEN")
    return partial(issue_token, secret_key(settings), "feed", [Scope.INGEST], _TOKEN_DAYS)


@contextmanager
def _reporting(producer: Buffered[Any], found: Feed, to: str) -> Iterator[None]:
    try:
        yield
        producer.close()
    except TocsinError as error:
        raise click.ClickException(str(error).removeprefix("to: ")) from None
    finally:
        counts = Counter(producer.counts) + found.skipped
        sent, unsent = counts.pop("sent", 0), counts.pop("unsent", 0)
        things = "Job events" if found.is_of_jobs else "Ticks"
        click.echo(f"{things} sent to {to}: {sent:,}.", err=True)
        if counts:
            click.echo(f"Not counted: {output.tally(counts)}.", err=True)
        if unsent:
            click.echo(f"Read, and not known to have arrived: {unsent:,}.", err=True)
