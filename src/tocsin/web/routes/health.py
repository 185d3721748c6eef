"""Probes for load balancers. They need no token."""

import flask_smorest
import marshmallow as ma

from tocsin.errors import Unavailable
from tocsin.web.context import services

blueprint = flask_smorest.Blueprint("health", __name__, description="Probes. They need no token.")


class HealthSchema(ma.Schema):
    status = ma.fields.String(required=True)


@blueprint.get("/healthz")
@blueprint.doc(security=[])
@blueprint.response(200, HealthSchema)
def alive() -> dict[str, str]:
    """Whether the process is serving."""
    return {"status": "ok"}


@blueprint.get("/readyz")
@blueprint.doc(security=[])
@blueprint.response(200, HealthSchema)
def ready() -> dict[str, str]:
    """Whether both stores answer, and both indexes are built."""
    if broken := services().rebuilder.broken():
        raise Unavailable("index_unavailable", f"Partitions not built yet: {len(broken)}.")
    if not services().jobs.index.is_whole():
        raise Unavailable("index_unavailable", "The job index is not built yet.")
    return {"status": "ok"}
