"""/console/admin: how this Tocsin is doing, and what waits for its operator."""

from contextlib import suppress
from math import inf

from flask import Response, flash, render_template, request
from flask.typing import ResponseReturnValue

from tocsin import health
from tocsin.delivery.records import DeliveryKey
from tocsin.errors import Invalid, NotFound, Unavailable
from tocsin.metrics import gauges, recent
from tocsin.storage.meter import BUCKETS_SEC, RECENT, Count, Latency
from tocsin.streams.store import quarantine
from tocsin.text import is_storable
from tocsin.times import DAY, HOUR, MINUTE, SECOND
from tocsin.web.console.guard import page_blueprint, see
from tocsin.web.context import services

blueprint = page_blueprint("admin", admin=True)

SHOWN = 20

_UNITS = ((DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s"), (1000, "ms"))


@blueprint.get("/admin")
def page() -> str:
    """It is most wanted when Redis is down, so it shows what it can without."""
    tocsin, lately, heard = services(), None, {}
    now = tocsin.clock()
    with suppress(Unavailable):
        lately, heard = recent.read(tocsin.meter, now), tocsin.meter.last_heard()
    with tocsin.database.read() as tx:
        quarantined = quarantine.latest(tx, SHOWN + 1)
    return render_template(
        "console/admin.html",
        now=now,
        problems=health.problems(tocsin),
        lately=lately,
        minutes=RECENT // MINUTE,
        heard=heard,
        backlogs=gauges.read_backlogs(tocsin),
        overdue=gauges.OVERDUE,
        standings=tocsin.monitor.standings(),
        quarantined=quarantined,
        failed=tocsin.deliveries.failed(None, SHOWN + 1),
        shown=SHOWN,
        Count=Count,
        Latency=Latency,
        duration=_duration,
        bound=_bound,
    )


@blueprint.post("/admin/retry")
def retry() -> ResponseReturnValue:
    wanted = request.form.get("delivery_id", "")
    key = DeliveryKey.parse(wanted)
    if key is None and wanted != "all":
        raise Invalid("invalid_field", "That is not a delivery's id.")
    if count := services().deliveries.retry(None, None if key is None else [key]):
        flash(f"Queued {count:,} {'delivery' if count == 1 else 'deliveries'} again.")
    else:
        flash("Nothing was queued: it has been retried already, or its channel is gone.", "warn")
    return see("admin.page")


@blueprint.get("/admin/quarantine")
def payload() -> Response:
    """Anybody with a feed may have written it, so it is only ever a download."""
    source, sequence = request.args["source"], request.args["sequence"]
    with services().database.read() as tx:
        is_id = is_storable(source + sequence)
        found = quarantine.payload_of(tx, source, sequence) if is_id else None
    if found is None:
        raise NotFound("not_found", "No quarantined record has that id.")
    saved = {"Content-Disposition": "attachment; filename=record.bin"}
    return Response(found, headers=saved, mimetype="application/octet-stream")


def _duration(length: float) -> str:
    unit, name = next((each for each in _UNITS if length >= each[0]), (SECOND, "s"))
    return f"{max(length, 0) // unit:,.0f}\N{NO-BREAK SPACE}{name}"


def _bound(seconds: float) -> str:
    if seconds == inf:
        return f"> {_duration(BUCKETS_SEC[-1] * SECOND)}"
    return f"≤ {_duration(seconds * SECOND)}"
