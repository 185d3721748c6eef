"""What making and editing do to an alert. `fields` are those of the API, already checked."""

from collections.abc import Mapping
from dataclasses import fields as fields_of
from dataclasses import replace
from typing import Any

from tocsin.errors import Invalid
from tocsin.prices import messages
from tocsin.prices.records import Alert, AssetType, Status, Symbol
from tocsin.prices.rules import Rule
from tocsin.storage.outbox import Message

Fields = Mapping[str, Any]

_RULE_FIELDS = [field.name for field in fields_of(Rule)]


def new_alert(alert_id: int, user_id: str, symbol: Symbol, fields: Fields, now: int) -> Alert:
    rule = Rule(**_only(fields, _RULE_FIELDS))
    _check_target(rule, symbol)
    return Alert(
        alert_id=alert_id,
        user_id=user_id,
        symbol=symbol,
        rule=rule,
        fire_if_met=fields.get("fire_if_met", False),
        asset_type=_asset_type(symbol, fields, AssetType.STOCK),
        note=fields.get("note"),
        created_at=now,
        updated_at=now,
        band_id=symbol.symbol_id,
        channel_ids=fields.get("channel_ids"),
    )


def edited(alert: Alert, symbol: Symbol, fields: Fields, now: int) -> Alert:
    after = replace(
        alert,
        symbol=symbol,
        rule=replace(alert.rule, **_only(fields, _RULE_FIELDS)),
        asset_type=_asset_type(symbol, fields, alert.asset_type),
        **_only(fields, ["fire_if_met", "note", "channel_ids"]),
    )
    is_new_rule = after.rule != alert.rule or symbol.symbol_id != alert.symbol.symbol_id
    wanted = fields.get("status", Status.PAUSED if alert.status == Status.PAUSED else None)
    starts = is_new_rule or (wanted == Status.ARMED and not alert.status.active)
    if starts:
        _check_target(after.rule, symbol)

    if wanted == Status.PAUSED:
        after = replace(after, status=Status.PAUSED, phase=None, cooldown_ends=None)
    elif starts:
        after = replace(
            after, status=Status.ARMED, phase=None, cooldown_ends=None, version=alert.version + 1
        )
    return alert if after == alert else replace(after, updated_at=now)


def owed_for(before: Alert | None, after: Alert | None) -> list[Message]:
    """What the index must be told, for an alert that was made, edited or deleted."""
    old = before if before and before.status.active else None
    new = after if after and after.status.active else None
    if old and new and old.version == new.version:
        return []
    return ([messages.remove(old)] if old else []) + ([messages.place(new)] if new else [])


def _only(fields: Fields, names: list[str]) -> dict[str, Any]:
    return {name: fields[name] for name in names if name in fields}


def _check_target(rule: Rule, symbol: Symbol) -> None:
    if rule.target_price <= 0 and not symbol.settings.allow_non_positive:
        raise Invalid(
            "non_positive_price",
            f"It must be above 0, since {symbol.symbol} doesn't have allow_non_positive.",
            "target_price",
        )


def _asset_type(symbol: Symbol, fields: Fields, otherwise: AssetType) -> AssetType:
    given: AssetType | None = fields.get("asset_type")
    if given and symbol.asset_type and given != symbol.asset_type:
        raise Invalid(
            "asset_type_mismatch", f"{symbol.symbol} is a {symbol.asset_type}.", "asset_type"
        )
    if "product_id" in fields:
        otherwise = AssetType.PRODUCT
    return symbol.asset_type or given or otherwise
