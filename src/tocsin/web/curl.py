"""A command for each route of the reference. A test sends each one."""

import json
import re
import shlex
from urllib.parse import urlencode

from tocsin.web.outline import JSON, Route

_SYMBOL = "AAPL"
_SEARCH = {"keywords": "python -intern", "country": "DE"}

# By the name of a schema.
_BODIES: dict[str, object] = {
    "NewAlert": {"symbol": _SYMBOL, "condition": "above", "target_price": "250"},
    "AlertEdit": {"status": "paused"},
    "NewJobAlert": {"query": _SEARCH, "frequency": "daily"},
    "JobAlertEdit": {"frequency": "weekly"},
    "PreviewRequest": {"query": _SEARCH},
    "Subscription": {"email": "visitor@example.com", "query": _SEARCH},
    "NewChannel": {"kind": "email", "address": "you@example.com"},
    "Code": {"code": "123456"},
    "Preferences": {"timezone": "Europe/Berlin"},
    "SymbolEdit": {"name": "Apple Inc.", "currency": "USD"},
    "NamedSymbolEdit": {"symbol": _SYMBOL, "currency": "USD"},
    "NewSplit": {
        "symbol": _SYMBOL,
        "id": "1",
        "ratio": "4",
        "effective_at": "2040-01-02T05:00:00Z",
    },
    "Tick": {"symbol": _SYMBOL, "price": "250.13"},
    "JobEvent": {"type": "job_created", "job": {"id": "1", "title": "Python Developer"}},
}


def curl_line(route: Route, origin: str) -> str:
    """What the reader must fill in is a shell variable, or the file `body.json`."""
    url = origin + re.sub(r"\{(\w+)\}", lambda found: _value(found[1]), route.path)
    query = {
        p.name: _value(p.name) for p in route.parameters if p.place == "query" and p.is_required
    }
    if query:
        url += f"?{urlencode(query, safe='$')}"
    lines = [f'curl "{url}"' if route.method == "GET" else f'curl -X {route.method} "{url}"']
    if route.scopes is not None:
        lines.append('-H "Authorization: Bearer $TOKEN"')
    if body := next((body for body in route.bodies if body.media_type == JSON), None):
        lines.append(f'-H "Content-Type: {JSON}"')
        if example := _BODIES.get(body.name):
            text = json.dumps([example] if body.kind.startswith("array") else example)
            lines.append(f"-d {shlex.quote(text)}")
        else:
            lines.append("-d @body.json")
    return " \\\n  ".join(lines)


def _value(parameter: str) -> str:
    return _SYMBOL if parameter == "symbol" else f"${parameter.upper()}"
