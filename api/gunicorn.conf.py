"""gunicorn's settings for the API. Its own flags, such as --bind and --workers, override them."""

from tocsin import logs
from tocsin.settings import Settings
from tocsin.web.server import gunicorn_options

_settings = Settings.from_environment()
globals().update(gunicorn_options(_settings))

wsgi_app = "api.wsgi:app"
bind = "127.0.0.1:8000"

# Through Tocsin's formatter, which hides the tokens in links' paths.
logconfig_dict = logs.configuration(_settings.log_format)
for _name in ("gunicorn.error", "gunicorn.access"):
    logconfig_dict["loggers"][_name] = {"level": "INFO", "propagate": True}
access_log_format = "%(m)s %(U)s %(s)s %(M)s ms"
