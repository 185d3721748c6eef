"""/docs: the OpenAPI document, for people."""

import re
from typing import Any

from flask import current_app, render_template
from markupsafe import Markup, escape

from tocsin.web.console.guard import open_blueprint
from tocsin.web.context import services
from tocsin.web.curl import curl_line
from tocsin.web.outline import Outline

blueprint = open_blueprint("reference")


@blueprint.get("/docs")
def page() -> str:
    """It asks no store, so it shows while they are down."""
    return render_template(
        "reference.html",
        outline=Outline(_document()),
        origin=services().settings.links_url.rstrip("/"),
        curl_line=curl_line,
        prose=_prose,
    )


def _document() -> Any:
    return current_app.extensions["flask-smorest"]["apis"][""]["ext_obj"].spec.to_dict()


def _prose(text: str) -> Markup:
    """Of Markdown, descriptions use only backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
