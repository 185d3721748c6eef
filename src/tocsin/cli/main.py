"""The `tocsin` command."""

import io
import logging
import sys
from typing import Any

import click

import tocsin
from tocsin import logs
from tocsin.cli import (
    alerts,
    bands,
    deliveries,
    doctor,
    feed,
    login,
    match,
    migrate,
    quarantine,
    reconcile,
    reindex,
    replay,
    serve,
    token,
    unsuppress,
    worker,
)
from tocsin.errors import TocsinError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TocsinError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(tocsin.__version__, prog_name="tocsin")
def main() -> None:
    """Tocsin tells people, once, when a price crosses their target or a job fits their search."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, a note must print
    if not logging.getLogger().handlers:
        logs.configure("text")  # what runs as a service goes by the setting


for command in (
    serve.serve,
    token.token,
    login.login,
    replay.replay,
    match.match,
    feed.feed,
    worker.worker,
    migrate.migrate,
    reindex.reindex,
    doctor.doctor,
    alerts.alerts,
    bands.bands,
    reconcile.reconcile,
    deliveries.deliveries,
    quarantine.quarantine,
    unsuppress.unsuppress,
):
    main.add_command(command)
