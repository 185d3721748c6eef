"""The transports that the settings ask for."""

from tocsin.delivery.links import Links
from tocsin.delivery.mail import Composer
from tocsin.delivery.networks import Reach
from tocsin.delivery.offer import push_applications
from tocsin.delivery.records import Kind
from tocsin.delivery.transports.base import Transport
from tocsin.delivery.transports.maildir import Maildir
from tocsin.delivery.transports.push import Push
from tocsin.delivery.transports.ses import Ses
from tocsin.delivery.transports.sms import Sms
from tocsin.delivery.transports.smtp import Smtp
from tocsin.delivery.transports.topic import Topic
from tocsin.delivery.transports.webhook import Webhook
from tocsin.settings import Settings
from tocsin.times import Clock


def transports_for(settings: Settings, links: Links, clock: Clock) -> dict[Kind, Transport]:
    transports = {
        Kind.EMAIL: _email(settings, Composer(settings.sender, links, clock)),
        Kind.WEBHOOK: Webhook(Reach(settings.webhook_allow), clock),
    }
    if settings.sms_url:
        transports[Kind.SMS] = Sms(settings.sms_url, settings.sms_rate)
    if applications := push_applications(settings):
        transports[Kind.PUSH] = Push(applications)
    if settings.topic_arn:
        transports[Kind.TOPIC] = Topic(settings.topic_arn)
    return transports


def _email(settings: Settings, composer: Composer) -> Transport:
    if settings.email_url is None:
        return Maildir(settings.maildir, composer)
    kind = Ses if settings.email_url.startswith("ses://") else Smtp
    return kind(settings.email_url, composer, settings.email_rate)
