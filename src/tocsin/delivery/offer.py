"""Which channels this Tocsin is set up for."""

from tocsin.delivery.records import Kind, Platform
from tocsin.settings import Settings


def push_applications(settings: Settings) -> dict[Platform, str]:
    arns = {Platform.APNS: settings.apns_arn, Platform.FCM: settings.fcm_arn}
    return {platform: arn for platform, arn in arns.items() if arn}


def offered(settings: Settings) -> set[Kind | Platform]:
    sms = [Kind.SMS] if settings.sms_url else []
    return {Kind.EMAIL, Kind.WEBHOOK, *sms, *push_applications(settings)}
