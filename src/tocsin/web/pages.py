"""The pages behind the links in mail. They need no sign-in: the link is the proof.

Mail scanners follow every link, so GET only shows a page and POST acts.
"""

from contextlib import suppress
from http import HTTPStatus

from flask import Blueprint, Response, render_template, request

from tocsin.delivery.links import Link, Purpose
from tocsin.delivery.records import Suppression
from tocsin.delivery.wording import money
from tocsin.errors import Invalid, NotFound, TocsinError
from tocsin.forms import number_of
from tocsin.prices.numbers import format_price
from tocsin.prices.records import Alert, Status
from tocsin.storage.paging import PageRequest
from tocsin.web.context import services
from tocsin.web.problems import status_of

blueprint = Blueprint("pages", __name__, template_folder="templates")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    # The address of the page is its key.
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Robots-Tag": "noindex",
}


@blueprint.route("/confirm/<token>", methods=["GET", "POST"])
def confirm(token: str) -> str:
    link, consent = services().links.read(Purpose.CONFIRM, token), services().consent
    channel = consent.confirm(link) if request.method == "POST" else consent.awaiting(link).channel
    return render_template("confirm.html", channel=channel)


@blueprint.route("/unsubscribe/<token>", methods=["GET", "POST"])
def unsubscribe(token: str) -> str:
    """A POST with no `action` is a mail program's one click (RFC 8058). It is never redirected."""
    link, alert = services().links.read(Purpose.UNSUBSCRIBE, token), None
    if request.method == "POST":
        usual = "stop_all" if link.alert_id is None else "pause"
        with suppress(NotFound):  # what is gone has stopped
            _act(link, request.form.get("action", usual), link.alert_id, {"pause"})
    if link.alert_id is not None:
        with suppress(NotFound):
            alert = services().alerts.get(services().consent.holder(link).user_id, link.alert_id)
    return render_template("unsubscribe.html", link=link, alert=alert, **_mail_state(link))


@blueprint.route("/manage/<token>", methods=["GET", "POST"])
def manage(token: str) -> str:
    link = services().links.read(Purpose.MANAGE, token)
    user_id, channel = services().consent.holder(link)
    if request.method == "POST":
        alert_id = number_of(request.form.get("alert_id", ""))
        with suppress(NotFound):  # a second click on Delete
            _act(link, request.form.get("action", ""), alert_id, {"pause", "resume", "delete"})
    wanted = PageRequest(cursor=request.args.get("cursor") or None)
    page = services().alerts.search(user_id, None, None, wanted)
    return render_template("manage.html", channel=channel, page=page, **_mail_state(link))


def _act(link: Link, action: str, alert_id: int | None, allowed_on_alerts: set[str]) -> None:
    consent, alerts = services().consent, services().alerts
    if action == "stop_all":
        consent.stop(link.address_key)
    elif action == "resume_all":
        consent.resume(link.address_key)
    elif action not in allowed_on_alerts or alert_id is None:
        raise Invalid("invalid_field", "This link can't do that.")
    elif action == "delete":
        alerts.delete(consent.holder(link).user_id, alert_id)
    else:
        status = Status.PAUSED if action == "pause" else Status.ARMED
        alerts.edit(consent.holder(link).user_id, alert_id, {"status": status})


def _mail_state(link: Link) -> dict[str, bool]:
    reason = services().consent.suppression(link.address_key)
    return {"mail_is_stopped": reason is not None, "may_resume": reason == Suppression.UNSUBSCRIBED}


@blueprint.app_template_filter()
def in_words(alert: Alert) -> str:
    symbol = alert.symbol
    target = money(format_price(alert.rule.target_price), symbol.settings.currency)
    return f"{symbol.title} {alert.rule.condition} {target}"


@blueprint.errorhandler(TocsinError)
def _on_error(error: TocsinError) -> tuple[str, HTTPStatus]:
    return render_template("error.html", detail=error.detail), status_of(error)


@blueprint.after_request
def _protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
