"""Alerts, fires and symbols as JSON, for the API and for files."""

from typing import Any

import marshmallow as ma
from marshmallow import fields, validate

from tocsin.delivery.limits import CHANNELS_PER_USER
from tocsin.errors import Invalid
from tocsin.forms import Choice, Form, Id, Name, Text, Time, WholeNumber, about, refuse
from tocsin.prices.numbers import format_price, parse_exact
from tocsin.prices.records import AssetType, Status
from tocsin.prices.rules import DEFAULT_COOLDOWN_SEC, AlertType, Condition
from tocsin.prices.ticks import MAX_CURRENCY_LENGTH

MAX_NOTE_LENGTH = 1000
MAX_COOLDOWN_SEC = 10 * 366 * 24 * 3600


class Decimal15(fields.Field[float]):
    """Read from a number or a string, and written as a plain decimal string."""

    def __init__(self, description: str, *, positive: bool = False, **kwargs: Any) -> None:
        super().__init__(metadata={"description": description}, **kwargs)
        self._positive = positive

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> float:
        try:
            number = parse_exact(value)
        except Invalid as error:
            raise refuse(error) from None
        if self._positive and number <= 0:
            raise ma.ValidationError("It must be above 0.")
        return number

    def _serialize(self, value: Any, attr: Any, obj: Any, **kwargs: Any) -> str | None:
        return None if value is None else format_price(value)


class _AlertFields(Form):
    symbol = Name()
    product_id = Name(**about("Another name for `symbol`."))
    asset_type = Choice(AssetType)
    condition = Choice(Condition)
    target_price = Decimal15("Up to 15 significant digits.")
    type = Choice(AlertType)
    cooldown_sec = WholeNumber(
        0,
        MAX_COOLDOWN_SEC,
        allow_none=True,
        **about(f"For recurring alerts. {DEFAULT_COOLDOWN_SEC} if there is no `retrace_pct`."),
    )
    retrace_pct = Decimal15(
        "A recurring alert is ready again this far back from its target.",
        positive=True,
        allow_none=True,
    )
    fire_if_met = fields.Boolean(**about("Fire at once if the target is already met."))
    note = Text(MAX_NOTE_LENGTH, allow_none=True)
    channel_ids = fields.List(
        Id(),
        allow_none=True,
        validate=validate.Length(max=CHANNELS_PER_USER),
        post_load=lambda named: sorted(set(named)) or None,
        **about("Where its fires go. With none named, to all active channels."),
    )

    @ma.validates_schema
    def _names_one_symbol(self, given: dict[str, Any], **kwargs: Any) -> None:
        if len({given[field] for field in ("symbol", "product_id") if field in given}) > 1:
            raise ma.ValidationError("Give this or symbol, not both.", "product_id")


class NewAlertSchema(_AlertFields):
    condition = Choice(Condition, required=True)
    target_price = Decimal15("Up to 15 significant digits.", required=True)


class AlertEditSchema(_AlertFields):
    status = fields.String(validate=validate.OneOf([Status.ARMED.value, Status.PAUSED.value]))


class AlertSchema(ma.Schema):
    alert_id = fields.String()
    user_id = fields.String()
    symbol = fields.String(attribute="symbol.symbol")
    asset_type = Choice(AssetType)
    condition = Choice(Condition, attribute="rule.condition")
    target_price = Decimal15("The target.", attribute="rule.target_price")
    currency = fields.String(attribute="symbol.settings.currency", allow_none=True)
    type = Choice(AlertType, attribute="rule.type")
    cooldown_sec = fields.Integer(attribute="rule.cooldown_sec", allow_none=True)
    retrace_pct = Decimal15("Percent of the target.", attribute="rule.retrace_pct", allow_none=True)
    fire_if_met = fields.Boolean()
    note = fields.String(allow_none=True)
    channel_ids = fields.List(fields.String(), allow_none=True)
    status = Choice(Status)
    warnings = fields.List(fields.String())
    fire_count = fields.Integer(attribute="epoch")
    last_fired_at = Time(allow_none=True)
    created_at = Time()
    updated_at = Time()


class FireSchema(ma.Schema):
    fire_id = fields.String()
    alert_id = fields.String()
    user_id = fields.String()
    symbol = fields.String()
    condition = fields.String()
    target_price = Decimal15("The alert's target when it fired.")
    crossed_price = Decimal15("The price of the tick that met it.")
    currency = fields.String(allow_none=True)
    note = fields.String(allow_none=True)
    fired_at = Time(**about("The time of that tick."))


class SymbolEditSchema(Form):
    symbol = Name()
    asset_type = Choice(AssetType)
    name = Text(500, allow_none=True)
    url = fields.Url(
        schemes={"http", "https"},
        require_tld=False,
        allow_none=True,
        validate=[validate.Length(max=2000), validate.Predicate("isprintable")],
    )
    currency = Name(MAX_CURRENCY_LENGTH, allow_none=True)
    tick_size = Decimal15("For display; it is not enforced.", positive=True, allow_none=True)
    allow_non_positive = fields.Boolean()


class NamedSymbolEditSchema(SymbolEditSchema):
    symbol = Name(required=True)


class SymbolSchema(ma.Schema):
    symbol = fields.String()
    asset_type = fields.Function(
        lambda symbol: symbol.asset_type or AssetType.STOCK, metadata={"type": "string"}
    )
    name = fields.String(allow_none=True)
    url = fields.String(allow_none=True)
    currency = fields.String(attribute="settings.currency", allow_none=True)
    tick_size = Decimal15("The least change of price.", allow_none=True)
    allow_non_positive = fields.Boolean(attribute="settings.allow_non_positive")
    last_price = Decimal15("The latest price.", allow_none=True)
    last_tick_at = Time(allow_none=True)
