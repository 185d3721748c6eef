from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from unicodedata import normalize

import click

from tocsin import times
from tocsin.cli import output, reading
from tocsin.errors import Invalid
from tocsin.prices.files.alerts import ListedAlert, read_alerts
from tocsin.prices.files.prices import Hints, PriceFile
from tocsin.prices.replay import Replay
from tocsin.prices.schemas import FireSchema, NewAlertSchema

_TABLE = ("fired_at", "alert_id", "symbol", "condition", "target_price", "crossed_price", "note")


@click.command()
@click.argument("prices", type=reading.FILE_OR_PIPE)
@click.option(
    "--alerts",
    type=reading.FILE,
    help="CSV or JSON Lines with the API's fields, and an optional id.",
)
@click.option("--above", metavar="PRICE", multiple=True, help="A one-shot alert. May be repeated.")
@click.option("--below", metavar="PRICE", multiple=True, help="A one-shot alert. May be repeated.")
@reading.price_options
@click.option(
    "--batch",
    type=click.IntRange(1, 1_000_000),
    default=20_000,
    help="Ticks fed at a time. It never changes which alerts fire.",
)
@click.option("--output", "form", type=click.Choice(output.FORMATS), default="table")
def replay(
    prices: str,
    alerts: Path | None,
    above: tuple[str, ...],
    below: tuple[str, ...],
    batch: int,
    form: str,
    **hinted: Any,
) -> None:
    """Show what would have fired on the ticks in PRICES. Stores and sends nothing.

    PRICES is CSV or JSON Lines with a tick's fields (symbol, ts, price), and may be gzipped.
    Give - to read standard input.
    """
    hints = Hints(**hinted)
    listed = read_alerts(alerts, hints.decimal) if alerts else []
    listed += [_flag_alert("above", target) for target in above]
    listed += [_flag_alert("below", target) for target in below]
    if not listed:
        raise click.UsageError("There are no alerts. Give --above, --below or --alerts.")

    with reading.throwaway_services() as s, reading.Source(prices, s.settings.data_dir) as source:
        file = PriceFile(source.path, source.label, hints, source.watch("Reading"))
        engine = Replay(s.database, s.symbols, s.intake, s.ledger, s.rebuilder)
        unpriced = engine.load(listed, file.symbols, hints.symbol)
        fires = list(engine.run(file.ticks(times.now(), source.watch("Replaying")), batch))

    schema = FireSchema()
    rows = (schema.dump(f) | {"alert_id": engine.given_ids[f.alert_id]} for f in fires)
    output.write(rows, form, list(schema.fields), _TABLE)
    summary = _summary(len(fires), len(listed), engine.outcomes + file.skipped)
    for line in (*summary, *_doubts(unpriced, file)):
        click.echo(line, err=True)


def _flag_alert(condition: str, target: str) -> ListedAlert:
    place = f"--{condition} {target}"
    try:
        fields = NewAlertSchema().load({"condition": condition, "target_price": target})
    except Invalid as error:
        raise Invalid(error.code, error.detail, place) from None
    return ListedAlert(f"{condition}-{target}", place, fields)


def _summary(fires: int, alerts: int, outcomes: Counter[str]) -> Iterator[str]:
    accepted = outcomes.pop("accepted", 0)
    yield f"Ticks: {accepted:,}. Alerts: {alerts:,}. Fires: {fires:,}."
    if outcomes:
        yield f"Rows skipped: {output.tally(outcomes)}."


def _doubts(unpriced: Collection[str], file: PriceFile) -> Iterator[str]:
    """What is no error, and may still not be what was meant."""
    if not file.is_timed:
        yield "There is no `ts` column, so every tick is timed now, and no cooldown ends by time."
    if unpriced:
        yield f"There were alerts but no prices for {output.some(unpriced)}."
    by_look = defaultdict(list)
    for symbol in file.symbols:
        by_look[normalize("NFKC", symbol).casefold().replace(" ", "").strip(".")].append(symbol)
    if twins := [" and ".join(alike) for alike in by_look.values() if len(alike) > 1]:
        yield f"These look alike, but count as different symbols: {output.some(twins)}."
