"""`/`."""

from flask import render_template

from tocsin.web.console import session
from tocsin.web.console.guard import open_blueprint

blueprint = open_blueprint("home")


@blueprint.get("/")
def page() -> str:
    session.resume()
    return render_template("console/base.html")
