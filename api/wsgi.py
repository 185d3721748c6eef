"""The API as deployed: `gunicorn -c api/gunicorn.conf.py`. Background roles run in `workers/`."""

import atexit
from contextlib import ExitStack

from tocsin.settings import Settings
from tocsin.web.server import open_site

_settings = Settings.from_environment()
_stack = ExitStack()
atexit.register(_stack.close)

# No other process could reach an embedded index, so its roles have to run here.
app, _ = _stack.enter_context(open_site(_settings, with_roles=_settings.embedded))
