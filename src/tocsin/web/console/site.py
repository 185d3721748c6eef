"""Puts the console into the app."""

from datetime import timedelta
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask

from tocsin.delivery.sign_in import VISIT_LASTS
from tocsin.web.console import guard, home, session
from tocsin.wiring import Services, secret_key

_PAGES = (home,)
_CONFIG = {
    "SESSION_COOKIE_SAMESITE": "Lax",
    "SESSION_REFRESH_EACH_REQUEST": False,
    "PERMANENT_SESSION_LIFETIME": timedelta(microseconds=VISIT_LASTS),
    "SEND_FILE_MAX_AGE_DEFAULT": timedelta(days=365),
    "WTF_CSRF_CHECK_DEFAULT": False,  # the API and the links in mail go by no cookie
    "WTF_CSRF_SSL_STRICT": False,  # it would ask for a Referer, and pages send none
    "WTF_CSRF_TIME_LIMIT": None,  # a token lasts as long as its session
}


def register(app: Flask, services: Services) -> None:
    app.config.update(_CONFIG, SECRET_KEY=secret_key(services.settings))
    app.session_interface = session.Cookies()
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    guard.csrf.init_app(app)

    @app.url_defaults
    def name_the_version(endpoint: str, values: dict[str, Any]) -> None:
        if endpoint == "static":
            values["v"] = _fingerprint(Path(str(app.static_folder), values["filename"]))

    console = Blueprint("console", __name__)
    for page in _PAGES:
        console.register_blueprint(page.blueprint)
    app.register_blueprint(console)


@cache
def _fingerprint(file: Path) -> str:
    return sha256(file.read_bytes()).hexdigest()[:8]
