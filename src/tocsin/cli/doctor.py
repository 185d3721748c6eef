from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import click

from tocsin import health, post, times, wiring
from tocsin.errors import Misconfigured, TocsinError, Unavailable
from tocsin.metrics.gauges import OVERDUE, read_backlogs
from tocsin.settings import Settings
from tocsin.storage.migrate import check_schema
from tocsin.storage.redis import Redis
from tocsin.streams.kinesis import Stream
from tocsin.streams.store import replay_points
from tocsin.times import SECOND
from tocsin.web.issuer import IssuerKeys
from tocsin.wiring import Services

_WHOSE_BACKLOG = {
    "fires": "recorder",
    "outbox": "relay",
    "deliveries": "dispatcher and sender",
    "digests": "scheduler",
}


class _Report:
    def __init__(self) -> None:
        self.faults = 0

    def check(self, subject: str, check: Callable[[], object]) -> bool:
        return self.tell(subject, list(health.failure_of(check)))

    def tell(self, subject: str, problems: list[TocsinError]) -> bool:
        for problem in problems:
            click.echo(f"{click.style('FAIL', fg='red')}  {subject}: {problem}")
        if not problems:
            click.echo(f"{click.style('ok', fg='green')}    {subject}")
        self.faults += len(problems)
        return not problems


@click.command()
def doctor() -> None:
    """Check every setting and store, and name what is wrong. It changes nothing."""
    report = _Report()
    if report.check("settings", Settings.from_environment):
        _examine(Settings.from_environment(), report)
    if report.faults:
        raise click.ClickException(f"Problems: {report.faults}.")


def _examine(settings: Settings, report: _Report) -> None:
    report.check("sending", partial(post.check_sending, settings))
    for setting, name in (
        ("TICK_STREAM", settings.tick_stream),
        ("JOB_STREAM", settings.job_stream),
    ):
        if name is not None:
            report.check(f"stream {name}", Stream(name, f"TOCSIN_{setting}").shards)
    if settings.oidc_issuer is not None:
        report.check(
            "token issuer", partial(IssuerKeys(settings.oidc_issuer, times.now).find, None)
        )
    has_database = report.check("database", partial(_check_database, settings))
    if settings.embedded:  # its index is in the memory of `tocsin serve`
        return

    report.check("secret", partial(wiring.secret_key, settings))
    if settings.queue_url is not None:
        report.check("queue's Redis", partial(_check_redis, settings.queue_url, "queue"))
    if report.check("Redis", partial(_check_redis, settings.redis_url, "index")) and has_database:
        with wiring.open_services(settings) as services:
            report.tell("indexes", health.problems(services))
            report.tell("backlogs", list(_overdue(services)))
            if not services.database.frees_abandoned_locks():
                click.echo(
                    "note  database: Set idle_in_transaction_session_timeout, such as to 15s."
                )
            report.check("replay", partial(_check_replay, services))


def _check_database(settings: Settings) -> None:
    if settings.database_url is None and not any(settings.data_dir.glob("*.db")):
        return  # the first start makes it
    with closing(wiring.database_for(settings)) as database:
        check_schema(database, settings.partitions)


def _check_redis(url: str | None, part: str) -> None:
    with closing(Redis(url, part)) as redis:
        health.check_redis(redis)


def _overdue(services: Services) -> Iterator[TocsinError]:
    for name, backlog in read_backlogs(services).items():
        if backlog.age > OVERDUE:
            yield Unavailable(
                "backlog",
                f"The oldest of the {name} has waited {backlog.age // SECOND:,} s. "
                f"Is the {_WHOSE_BACKLOG[name]} running?",
            )


def _check_replay(services: Services) -> None:
    stream = services.streams.tick_stream
    with services.database.read() as tx:
        fed_by = {source.partition("/")[0] for source in replay_points.read(tx)}
    if fed_by and (stream is None or stream.name not in fed_by):
        raise Misconfigured(
            "bad_setting",
            f"Ticks have come from the stream {min(fed_by)}. Name it here, or they can't be "
            "replayed after Redis loses data.",
            "TOCSIN_TICK_STREAM",
        )
