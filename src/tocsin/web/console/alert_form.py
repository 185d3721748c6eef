"""Between the inputs of a price alert's form and the API's fields."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs, urlencode

from tocsin.errors import Invalid
from tocsin.prices.records import Alert, Symbol
from tocsin.prices.rules import DEFAULT_COOLDOWN_SEC
from tocsin.prices.schemas import AlertSchema
from tocsin.web.console import formats
from tocsin.web.console.filled import Filled
from tocsin.web.context import services

_BLANK = {
    "condition": "below",
    "unit": "target_price",
    "type": "one_shot",
    "cooldown_sec": str(DEFAULT_COOLDOWN_SEC),
}
INPUTS = {"target_price": "amount", "change_pct": "amount"}


def blank(symbol: Symbol) -> dict[str, str]:
    return _BLANK | ({"condition": "in_stock"} if symbol.in_stock is False else {})


def new(form: Filled) -> dict[str, Any]:
    return _checked(_fields(form))


def changes(form: Filled, alert: Alert) -> dict[str, Any]:
    """Only what was changed in the form, so that a new note doesn't start the alert afresh.

    The form carries what it first showed, since a split may have moved the target meanwhile.
    """
    shown = Filled(parse_qs(form["shown"]) or values_of(alert))
    before, after = _fields(shown), _fields(form)
    if "expires_at" in before:
        after.setdefault("expires_at", None)
    changed = {name: value for name, value in after.items() if value != before.get(name)}
    if "condition" in changed:  # the target is then a new one, even at the same number
        changed |= {name: after[name] for name in INPUTS if name in after}
    return _checked(changed)


def _fields(form: Filled) -> dict[str, Any]:
    """Inputs that the form hides, for this kind of alert, say nothing."""
    given = form.given("condition", "type") | form.or_none("note")
    given["fire_if_met"] = bool(form["fire_if_met"])
    given["channel_ids"] = form.values.getlist("channel_ids") or None
    if form["expires_at"]:
        given["expires_at"] = _with_zone(form["expires_at"])
    has_target = form["condition"] != "in_stock"
    if has_target and form["unit"] == "change_pct":
        given["change_pct"] = form["amount"].removesuffix("%").strip()
        if form["condition"] == "above" and form["amount"].startswith("-"):
            raise Invalid("invalid_field", "For a fall, choose “The price falls to”.", "amount")
    elif has_target and form["amount"].endswith("%"):
        raise Invalid("invalid_field", "For a percentage, choose “% from now”.", "amount")
    elif has_target:
        given["target_price"] = form["amount"]
    if has_target and not form["amount"]:
        raise Invalid("missing_field", "Give a target.", "amount")
    repeats = form["type"] == "recurring"
    given["cooldown_sec"] = (repeats and form["cooldown_sec"]) or None
    given["retrace_pct"] = (repeats and has_target and form["retrace_pct"].rstrip("%")) or None
    return given


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    """The API goes by the symbol's latest tick, which may be days old. People go by the clock."""
    expiry = given.get("expires_at")
    if expiry and expiry <= formats.local(services().clock()):
        raise Invalid("already_expired", "That time has passed.", "expires_at")
    return given


def values_of(alert: Alert) -> dict[str, Any]:
    shown = AlertSchema().dump(alert)
    unit = "change_pct" if shown.get("change_pct") else "target_price"
    values = _BLANK | {
        "unit": unit,
        "amount": shown[unit],
        "channel_ids": shown["channel_ids"] or [],
    }
    for name in ("condition", "type", "retrace_pct", "note"):
        values[name] = shown[name]
    values["fire_if_met"] = "on" if alert.fire_if_met else ""
    if alert.rule.recurring:
        values["cooldown_sec"] = "" if shown["cooldown_sec"] is None else str(shown["cooldown_sec"])
    if alert.expires_at is not None:
        values["expires_at"] = f"{formats.local(alert.expires_at):%Y-%m-%dT%H:%M}"
    given = {name: value for name, value in values.items() if value}
    return given | {"shown": urlencode(given, doseq=True)}


def _with_zone(typed: str) -> datetime:
    """Of an hour that comes twice, when the clocks go back, it is the first."""
    try:
        moment = datetime.fromisoformat(typed)
        moment = moment.replace(tzinfo=moment.tzinfo or formats.zone())
        in_utc = moment.astimezone(UTC)
        exists = in_utc.astimezone(moment.tzinfo).time() == moment.time()
    except (ValueError, OverflowError):
        raise Invalid("invalid_time", "It must be like 2030-01-31 17:00.", "expires_at") from None
    if not exists:
        raise Invalid("invalid_time", "The clocks skip that time, as they go on.", "expires_at")
    return in_utc
