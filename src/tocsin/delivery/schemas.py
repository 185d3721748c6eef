"""Channels, deliveries and preferences as JSON."""

import re
from datetime import time
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import marshmallow as ma
from marshmallow import fields, validate

from tocsin.delivery.addresses import MAX_ADDRESS_LENGTH
from tocsin.delivery.channels import NewChannel
from tocsin.delivery.preferences import QuietHours
from tocsin.delivery.records import ChannelStatus, Kind, Platform, Status, Suppression
from tocsin.errors import Invalid
from tocsin.forms import Choice, Form, Name, Time, about, refuse

_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", re.ASCII)
_STRING = {"type": "string"}


class NewChannelSchema(Form):
    kind = fields.String(
        required=True, validate=validate.OneOf([k.value for k in Kind if k != Kind.TOPIC])
    )
    address = Name(
        MAX_ADDRESS_LENGTH,
        required=True,
        **about("An e-mail address, a phone number, a device token or a URL."),
    )
    platform = Choice(Platform, allow_none=True, **about("For push."))
    verified = fields.Boolean(**about("For `admin`: the address needs no confirming."))

    @ma.post_load
    def _make(self, given: dict[str, Any], **kwargs: Any) -> NewChannel:
        new = NewChannel(Kind(given.pop("kind")), **given)
        if new.kind == Kind.PUSH and new.platform is None:
            raise refuse(Invalid("missing_field", "Give apns or fcm.", "platform"))
        if new.kind != Kind.PUSH and new.platform is not None:
            raise ma.ValidationError("Only push has one.", "platform")
        return new


class CodeSchema(Form):
    code = Name(required=True, **about("The six digits that came by SMS."))


class ChannelSchema(ma.Schema):
    channel_id = fields.String()
    kind = Choice(Kind)
    address = fields.String()
    platform = Choice(Platform, allow_none=True)
    status = Choice(ChannelStatus)
    suppressed_because = Choice(Suppression, allow_none=True)
    confirmation_sent_at = Time(allow_none=True)
    created_at = Time()


class MadeChannelSchema(ChannelSchema):
    secret = fields.String(**about("A new webhook's. It is shown once."))


class DeliverySchema(ma.Schema):
    delivery_id = fields.String(attribute="key", **about("Also a webhook's `webhook-id`."))
    channel_id = fields.String(allow_none=True)
    kind = Choice(Kind, attribute="lane.kind")
    type = fields.Function(lambda delivery: delivery.events[0].type, metadata=_STRING)
    fire_ids = fields.Function(
        lambda delivery: [e.data["fire_id"] for e in delivery.events if "fire_id" in e.data],
        metadata={"type": "array", "items": _STRING},
    )
    status = Choice(Status)
    attempts = fields.Integer()
    unknown_outcomes = fields.Integer(**about("Attempts that may have arrived too."))
    last_error = fields.String(allow_none=True, **about("Why it has not been sent."))
    next_attempt_at = Time(attribute="due_at", allow_none=True)
    created_at = Time()
    sent_at = Time(allow_none=True)


class TimeOfDay(fields.Field[time]):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(metadata={**_STRING, "examples": ["07:00"]}, **kwargs)

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> time:
        if not (isinstance(value, str) and (parts := _TIME_OF_DAY.fullmatch(value))):
            raise ma.ValidationError("It must be a time of day like 07:00 or 22:30.")
        return time(int(parts[1]), int(parts[2]))

    def _serialize(self, value: Any, attr: Any, obj: Any, **kwargs: Any) -> str:
        return f"{value:%H:%M}"


class Zone(fields.String):
    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> str:
        name = zones().get(super()._deserialize(value, attr, data, **kwargs).lower())
        if name is None:
            raise ma.ValidationError("It must be the name of a time zone, like Europe/Berlin.")
        return name


@cache
def zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


class QuietHoursSchema(ma.Schema):
    start = TimeOfDay(required=True)
    end = TimeOfDay(required=True)

    @ma.post_load
    def _make(self, given: dict[str, Any], **kwargs: Any) -> QuietHours:
        if given["start"] == given["end"]:
            raise ma.ValidationError(
                "It must differ from start. For no quiet hours, give null.", "end"
            )
        return QuietHours(**given)


class PreferencesSchema(Form):
    timezone = Zone()
    digest_time = TimeOfDay()
    quiet_hours = fields.Nested(QuietHoursSchema, allow_none=True)
