"""/ticks."""

from typing import Any

import marshmallow as ma
from flask import request

from tocsin.forms import Choice
from tocsin.prices import frames
from tocsin.prices.records import AssetType
from tocsin.prices.schemas import Decimal15
from tocsin.prices.verdicts import DROP_REASONS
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
    price = Decimal15("Rounded to 15 significant digits.", required=True)
    ts = ma.fields.Raw(
        metadata={
            "type": ["string", "number"],
            "description": "RFC 3339 with an offset, or epoch s, ms, µs or ns. By default, now.",
        }
    )
    seq = ma.fields.Integer(metadata={"description": "Rises with each tick of the symbol."})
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
    if request.mimetype == frames.CONTENT_TYPE:
        report = services().intake.take(frames.decode(read_body(MAX_BATCH_BYTES), MAX_TICKS))
    else:
        report = services().intake.take_json(json_array("ticks", MAX_TICKS))

    others = [{"index": index, "reason": reason} for index, reason in report.reasons.items()]
    return {
        "accepted": report.accepted,
        "dropped": [tick for tick in others if tick["reason"] in DROP_REASONS],
        "held": [],
        "rejected": [tick for tick in others if tick["reason"] not in DROP_REASONS],
    }
