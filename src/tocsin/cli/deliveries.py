from collections.abc import Iterator
from contextlib import contextmanager

import click

from tocsin import times
from tocsin.cli import output
from tocsin.delivery.deliveries import Deliveries
from tocsin.delivery.records import DeliveryKey, Kind
from tocsin.delivery.schemas import DeliverySchema
from tocsin.settings import Settings
from tocsin.wiring import open_database

_TABLE = ("created_at", "delivery_id", "kind", "type", "attempts", "unknown_outcomes", "last_error")

_kind = click.option("--kind", type=click.Choice(Kind, case_sensitive=False), help="Only these.")


@click.group()
def deliveries() -> None:
    """List and retry the deliveries that have failed for good."""


@deliveries.command("list")
@_kind
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=100, show_default=True)
@click.option("--output", "form", type=click.Choice(output.FORMATS), default="table")
def list_failed(kind: Kind | None, limit: int, form: str) -> None:
    """List failed deliveries, newest first."""
    with _opened() as service:
        failed = service.failed(kind, limit)
    schema = DeliverySchema()
    output.write(map(schema.dump, failed), form, list(schema.fields), _TABLE)
    more = " There may be more: see --limit." if len(failed) == limit else ""
    click.echo(f"Failed deliveries: {len(failed):,}.{more}", err=True)


@deliveries.command()
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every failed delivery.")
@_kind
def retry(ids: tuple[str, ...], everything: bool, kind: Kind | None) -> None:
    """Give the failed deliveries with these IDS another attempt."""
    if bool(ids) == everything:
        raise click.UsageError("Give some ids, or --all.")
    keys = {_key(each) for each in ids}
    with _opened() as service:
        count = service.retry(kind, keys or None)
    click.echo(f"Queued again: {count:,}.", err=True)
    if count < len(keys):
        raise click.ClickException(
            f"Ids that name no failed delivery: {len(keys) - count:,}. "
            "One whose channel is gone counts only once that is posted again."
        )


def _key(text: str) -> DeliveryKey:
    key = DeliveryKey.parse(text)
    if key is None:
        raise click.BadParameter(f"{text!r} is not a delivery's id.", param_hint="IDS")
    return key


@contextmanager
def _opened() -> Iterator[Deliveries]:
    with open_database(Settings.from_environment()) as database:
        yield Deliveries(database, times.now)
