from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast
from unicodedata import normalize

import click

from tocsin import times
from tocsin.cli import output, reading
from tocsin.cli.replay_chart import MAX_PANELS, Plotter
from tocsin.errors import Invalid
from tocsin.prices.files.alerts import ListedAlert, read_alerts
from tocsin.prices.files.prices import Hints, PriceFile
from tocsin.prices.intake import Intake
from tocsin.prices.replay import Replay
from tocsin.prices.schemas import FireSchema, NewAlertSchema
from tocsin.text import MAX_NAME_LENGTH, printable

_TABLE = ("fired_at", "alert_id", "symbol", "condition", "target_price", "crossed_price", "note")


def _svg_file(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() != ".svg":
        raise click.BadParameter("The chart is SVG, so its name must end in .svg.")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"There is no folder {path.parent}.")
    return path


@click.command()
@click.argument("prices", type=reading.FILE_OR_PIPE)
@click.option(
    "--alerts",
    type=reading.FILE,
    help="CSV or JSON Lines with the API's fields, and an optional id.",
)
@click.option(
    "--alert-column",
    "alert_columns",
    metavar="FIELD=NAME",
    multiple=True,
    callback=reading.column_pairs,
    help="As --column, for the file of alerts.",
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
@click.option(
    "--chart",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_svg_file,
    help=f"Draw prices, targets and fires in this SVG file, for up to {MAX_PANELS} symbols.",
)
def replay(
    prices: str,
    alerts: Path | None,
    alert_columns: dict[str, str],
    above: tuple[str, ...],
    below: tuple[str, ...],
    batch: int,
    form: str,
    chart: Path | None,
    **hinted: Any,
) -> None:
    """Show what would have fired on the ticks in PRICES. Stores and sends nothing.

    PRICES is CSV or JSON Lines with a tick's fields (symbol, ts, price) or a bar's (open, high,
    low, close), as downloaded from Yahoo Finance, Nasdaq.com, Investing.com or Stooq, or a capture
    of Binance's or Coinbase's websocket. It may be gzipped. Give - to read standard input.
    """
    hints = Hints(**hinted)
    listed = read_alerts(alerts, replace(hints, columns=alert_columns)) if alerts else []
    listed += [_flag_alert("above", target) for target in above]
    listed += [_flag_alert("below", target) for target in below]
    if not listed:
        raise click.UsageError("There are no alerts. Give --above, --below or --alerts.")

    with reading.throwaway_services() as s, reading.Source(prices, s.settings.data_dir) as source:
        file = PriceFile(source.path, source.label, hints, source.watch("Reading"))
        notes = [] if file.symbols else [_name_rows(file, prices, listed)]
        plotter = Plotter(s.intake)
        intake = cast(Intake, plotter) if chart else s.intake
        engine = Replay(s.database, s.symbols, intake, s.ledger, s.rebuilder)
        unpriced = engine.load(listed, file.symbols, hints.symbol)
        ticks = file.ticks(times.now(), source.watch("Replaying"))
        if chart:
            plotter.choose(listed, file.symbols, hints.symbol)
            ticks = plotter.passing(ticks)
        fires = list(engine.run(ticks, batch))

    if chart:
        plotter.write(chart, fires, engine.given_ids, hints.zone)
    if plotter.left_out:
        notes.append(
            f"The chart has room for {MAX_PANELS} symbols. Left out: {plotter.left_out:,}."
        )
    schema = FireSchema()
    rows = (schema.dump(f) | {"alert_id": engine.given_ids[f.alert_id]} for f in fires)
    output.write(rows, form, list(schema.fields), _TABLE)
    summary = _summary(len(fires), len(listed), engine.outcomes, file)
    for line in (*summary, *file.notes(), *notes, *_doubts(unpriced, file)):
        click.echo(printable(line), err=True)


def _name_rows(file: PriceFile, name: str, listed: Sequence[ListedAlert]) -> str:
    """A download is of one symbol: the one that the alerts name, or that the file is named for."""
    stem = "prices" if name == "-" else Path(name.removesuffix(".gz")).stem
    named = {alert.symbol.casefold(): alert.symbol for alert in listed if alert.symbol}
    if len(named) > 1 and stem.casefold() not in named:
        raise click.UsageError(
            f"The prices name no symbol, and the alerts name {output.some(named.values())}. "
            "Say which the prices are of with --symbol, or give --column symbol=NAME."
        )
    own = printable(stem)[:MAX_NAME_LENGTH]
    symbol = named.get(stem.casefold()) or next(iter(named.values()), own)
    file.name_rows(symbol)
    return f"The prices name no symbol, and were taken as {symbol}. --symbol gives another."


def _flag_alert(condition: str, target: str) -> ListedAlert:
    place = f"--{condition} {target}"
    try:
        fields = NewAlertSchema().load({"condition": condition, "target_price": target})
    except Invalid as error:
        raise Invalid(error.code, error.detail, place) from None
    return ListedAlert(f"{condition}-{target}", place, fields)


def _summary(fires: int, alerts: int, outcomes: Counter[str], file: PriceFile) -> Iterator[str]:
    accepted = outcomes.pop("accepted", 0)
    yield f"Ticks: {accepted:,}. Alerts: {alerts:,}. Fires: {fires:,}."
    if rows := file.skipped if file.has_bars else outcomes + file.skipped:
        yield f"Rows skipped: {output.tally(rows)}."
    if file.has_bars and outcomes:
        yield f"Ticks of bars skipped: {output.tally(outcomes)}."


def _doubts(unpriced: Collection[str], file: PriceFile) -> Iterator[str]:
    """What is no error, and may still not be what was meant."""
    if unpriced:
        priced = f"The prices are of {output.some(file.symbols)}."
        yield f"There were alerts but no prices for {output.some(unpriced)}. {priced}"
    by_look = defaultdict(list)
    for symbol in file.symbols:
        by_look[normalize("NFKC", symbol).casefold().replace(" ", "").strip(".")].append(symbol)
    if twins := [" and ".join(alike) for alike in by_look.values() if len(alike) > 1]:
        yield f"These look alike, but count as different symbols: {output.some(twins)}."
