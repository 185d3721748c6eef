"""Finding a symbol, and its page: the chart, its alerts, and the form for a new one."""

from collections.abc import Iterator
from fractions import Fraction
from math import prod

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from tocsin.charts import Chart, Mark, Target, draw
from tocsin.errors import NotFound
from tocsin.forms import Choice, Form, Name, Text
from tocsin.prices.history import Range
from tocsin.prices.numbers import divided
from tocsin.prices.records import Alert, AssetType, Fire, Symbol
from tocsin.prices.schemas import NewAlertSchema
from tocsin.prices.store import splits
from tocsin.prices.store.symbols import SymbolFilter, named
from tocsin.storage.paging import PageRequest
from tocsin.text import MAX_NAME_LENGTH
from tocsin.web.blueprint import MAX_PAGE_SIZE
from tocsin.web.console import alert_form, formats
from tocsin.web.console.channels import own_channels
from tocsin.web.console.filled import Filled
from tocsin.web.console.guard import page_blueprint, see
from tocsin.web.context import services, user_id, wanted_page

blueprint = page_blueprint("symbols")

_SUGGESTED = 7


class _Query(Form):
    # A symbol is never in the path, where a browser would take `..` or `//` as its own.
    symbol = Name(load_default="")
    range = Choice(Range)
    q = Text(MAX_NAME_LENGTH, load_default="")


def _asked(name: str) -> str:
    return str(_Query().load(request.args, unknown="exclude").get(name, ""))


@blueprint.get("/symbols")
def search() -> str:
    return _found("console/symbols.html", wanted_page())


@blueprint.get("/symbols/suggested")
def suggested() -> str:
    return _found("console/suggested.html", PageRequest(_SUGGESTED))


def _found(template: str, page: PageRequest) -> str:
    """What was typed in full leads, or F would be lost among all that have an f."""
    q, symbols = _asked("q").strip(), services().symbols
    found = symbols.search(SymbolFilter(q=q), page)
    spellings = dict.fromkeys([q, q.upper()]) if q and not page.cursor else {}
    exact = [s for n in spellings for s in symbols.search(SymbolFilter(symbol=n), page).items]
    listed = {symbol.symbol_id: symbol for symbol in [*exact, *found.items]}
    return render_template(template, q=q, symbols=[*listed.values()], page=found)


@blueprint.route("/symbol", methods=["GET", "POST"])
def page() -> ResponseReturnValue:
    if not _asked("symbol"):
        raise NotFound("not_found", "There is no such symbol.")
    symbol = services().symbols.get(_asked("symbol"))
    form = Filled.posted_or(alert_form.blank(symbol))
    if request.method == "POST":
        with form.checked(alert_form.INPUTS):
            fields = NewAlertSchema().load(alert_form.new(form) | {"symbol": symbol.symbol})
            services().alerts.create(user_id(), fields, form.fingerprint)
            flash("Your alert is set.")
            return see(".page", symbol=symbol.symbol, range=request.args.get("range"))

    most = PageRequest(MAX_PAGE_SIZE)
    alerts = services().alerts.search(user_id(), None, symbol.symbol, most)
    latest = services().alerts.fires(user_id(), None, most).items
    fires = [fire for fire in latest if fire.symbol == symbol.symbol]
    usual = Range.MONTH if symbol.asset_type == AssetType.PRODUCT else Range.DAY
    span = Range(_asked("range") or usual)
    return render_template(
        "console/symbol.html",
        symbol=symbol,
        alerts=alerts.items,
        fires=fires,
        ranges=list(Range),
        span=span,
        chart=draw(_chart(symbol, span, alerts.items, fires)),
        form=form,
        channels=own_channels(),
    ), form.status


def titles_of(fires: list[Fire]) -> dict[str, str]:
    """A fire has only its symbol, and people know a product by its name."""
    with services().database.read() as tx:
        return {name: each.title for name, each in named(tx, {f.symbol for f in fires}).items()}


def _chart(symbol: Symbol, span: Range, alerts: list[Alert], fires: list[Fire]) -> Chart:
    series = services().history.series(symbol, span)
    targets = [
        Target(rule.target_price, f"{rule.condition} {formats.money(rule.target_price)}")
        for rule in (a.rule for a in alerts if a.status.active and not formats.is_over(a))
        if rule.target_price is not None
    ]
    marks = list(_marks(symbol, fires))
    # A short history fills the chart, and isn't a sliver at its end.
    times = [point.time for point in series.points[:1]] + [mark.time for mark in marks]
    start = max(series.start, min(times, default=series.start))
    is_product = symbol.asset_type == AssetType.PRODUCT
    return Chart(
        symbol.title, series.points, targets, marks, formats.zone(), start, series.end, is_product
    )


def _marks(symbol: Symbol, fires: list[Fire]) -> Iterator[Mark]:
    """In today's shares, as the line is."""
    with services().database.read() as tx:
        applied = splits.applied(tx, symbol.symbol_id)
    for fire in fires:
        if fire.crossed_price is not None:
            since = prod((r for time, r in applied if fire.fired_at < time), start=Fraction(1))
            yield Mark(fire.fired_at, divided(fire.crossed_price, since), fire.note or "")
