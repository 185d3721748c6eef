"""/ticks: prices coming in over HTTP, as JSON or as a frame."""

from typing import Any

import marshmallow as ma
from flask import request

from tocsin.forms import Choice, about
from tocsin.prices.alerts.schemas import Decimal15
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.reading import read_ticks, read_usual_json
from tocsin.prices.kernel.verdicts import fate_of
from tocsin.prices.rules.symbol import AssetType
from tocsin.web.blueprint import (
    MAX_BATCH_BYTES,
    ReportSchema,
    api_blueprint,
    array_body,
    json_array,
    read_body,
)
from tocsin.web.context import needs, services
from tocsin.web.tokens import Scope

blueprint = api_blueprint("ticks", "Prices coming in. This needs the scope `ingest`.")

MAX_TICKS = 10_000


class TickSchema(ma.Schema):
    """For the OpenAPI document only. `read_tick` reads ticks, so that a bad one fails alone."""

    class Meta:
        unknown = ma.INCLUDE

    symbol = ma.fields.String(required=True)
    price = Decimal15("Rounded to 15 significant digits. Needed unless `in_stock` is given.")
    in_stock = ma.fields.Boolean(**about("False marks a product as sold out."))
    ts = ma.fields.Raw(
        metadata={
            "type": ["string", "number"],
            "description": "RFC 3339 with an offset, or epoch s, ms, µs or ns. By default, now.",
        }
    )
    seq = ma.fields.Integer(**about("Rises with each tick of the symbol."))
    currency = ma.fields.String()
    asset_type = Choice(AssetType)


_BODY = array_body(TickSchema, MAX_TICKS)
_BODY["content"][frames.CONTENT_TYPE] = {"schema": {"type": "string", "format": "binary"}}


@blueprint.post("/ticks")
@needs(Scope.INGEST)
@blueprint.doc(requestBody=_BODY)
@blueprint.response(200, ReportSchema)
def post_ticks() -> dict[str, Any]:
    """Send ticks.

    Success means that their fires are recorded. A sender that retries gives each tick a `seq`.
    """
    body = read_body(MAX_BATCH_BYTES)
    if request.mimetype == frames.CONTENT_TYPE:
        report = services().intake.take(frames.decode(body, MAX_TICKS))
    else:
        now = services().clock()
        reading = read_usual_json(body, now, MAX_TICKS)
        if reading is None:
            reading = read_ticks(json_array("ticks", MAX_TICKS), now)
        report = services().intake.take_reading(reading)

    others: dict[str, list[dict[str, object]]] = {"dropped": [], "held": [], "rejected": []}
    for index, reason in report.reasons.items():
        others[fate_of(reason)].append({"index": index, "reason": reason})
    return {"accepted": report.accepted, **others}
