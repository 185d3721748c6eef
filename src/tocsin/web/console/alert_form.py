"""Between the inputs of a price alert's form and the API's fields."""

from datetime import datetime
from typing import Any

from tocsin.errors import Invalid
from tocsin.prices.records import Alert
from tocsin.prices.rules import DEFAULT_COOLDOWN_SEC
from tocsin.prices.schemas import AlertSchema
from tocsin.web.console import formats
from tocsin.web.console.filled import Filled

BLANK = {
    "condition": "below",
    "unit": "target_price",
    "type": "one_shot",
    "cooldown_sec": str(DEFAULT_COOLDOWN_SEC),
}
INPUTS = {"target_price": "amount", "change_pct": "amount"}


def fields(form: Filled) -> dict[str, Any]:
    """Inputs that the form hides, for this kind of alert, say nothing."""
    given = form.given("condition", "type") | form.or_none("note")
    given["fire_if_met"] = bool(form["fire_if_met"])
    given["channel_ids"] = form.values.getlist("channel_ids") or None
    if form["expires_at"]:
        given["expires_at"] = _with_zone(form["expires_at"])
    has_target = form["condition"] != "in_stock"
    if has_target and form["unit"] == "change_pct":
        given["change_pct"] = form["amount"].removesuffix("%")
    elif has_target:
        given["target_price"] = form["amount"]
    if has_target and not form["amount"]:
        raise Invalid("missing_field", "Give a target.", "amount")
    repeats = form["type"] == "recurring"
    given["cooldown_sec"] = (repeats and form["cooldown_sec"]) or None
    given["retrace_pct"] = (repeats and has_target and form["retrace_pct"].rstrip("%")) or None
    return given


def changes(form: Filled, alert: Alert) -> dict[str, Any]:
    """Only what was changed, so that a new note doesn't start the alert afresh."""
    before, after = fields(Filled(values_of(alert))), fields(form)
    if "expires_at" in before:
        after.setdefault("expires_at", None)
    changed = {name: value for name, value in after.items() if value != before.get(name)}
    if "condition" in changed:  # the target is then a new one, even at the same number
        changed |= {name: after[name] for name in INPUTS if name in after}
    return changed


def values_of(alert: Alert) -> dict[str, Any]:
    shown = AlertSchema().dump(alert)
    unit = "change_pct" if shown.get("change_pct") else "target_price"
    values = BLANK | {
        "unit": unit,
        "amount": shown[unit],
        "channel_ids": shown["channel_ids"] or [],
    }
    for name in ("condition", "type", "retrace_pct", "note"):
        values[name] = shown[name]
    values["fire_if_met"] = "on" if alert.fire_if_met else ""
    if alert.rule.recurring:
        values["cooldown_sec"] = "" if shown["cooldown_sec"] is None else str(shown["cooldown_sec"])
    if shown.get("expires_at"):
        expiry = datetime.fromisoformat(shown["expires_at"]).astimezone(formats.zone())
        values["expires_at"] = f"{expiry:%Y-%m-%dT%H:%M}"
    return values


def _with_zone(typed: str) -> str:
    try:
        moment = datetime.fromisoformat(typed)
    except ValueError:
        raise Invalid("invalid_time", "It must be like 2030-01-31 17:00.", "expires_at") from None
    return moment.replace(tzinfo=moment.tzinfo or formats.zone()).isoformat()
