"""A change of the secret."""

from dataclasses import replace

from tests.api.problems import problem
from tests.harness import SECRET, on
from tocsin.web.tokens import issue_token

pytestmark = on("embedded")

NEW_SECRET = "the secret that comes after that one"


def rotate(app, *old):
    app.settings = replace(app.settings, secret_key=NEW_SECRET, old_secret_keys=old)
    app.restart()


def signed_with(secret):
    return {"headers": {"Authorization": f"Bearer {issue_token(secret, 'ada', ['admin'])}"}}


def test_links_in_sent_mail_work_for_as_long_as_their_secret_is_listed(app):
    app.email()
    app.fire(type="recurring", cooldown_sec=0)
    (before,) = app.new_mail()

    rotate(app, "one that was retired even earlier", SECRET)
    app.call("POST", "/ticks", app.ticks(249, 251), **signed_with(NEW_SECRET))
    (after,) = app.new_mail()
    assert app.client.get(before.link("manage")).status_code == 200
    assert app.client.post(before.link("unsubscribe")).status_code == 200
    assert app.call("GET", "/alerts", **signed_with(NEW_SECRET))["items"][0]["status"] == "paused"

    rotate(app)
    assert app.client.get(before.link("manage")).status_code == 404
    assert app.client.get(after.link("manage")).status_code == 200


def test_tokens_stop_at_once_although_their_secret_is_listed(app):
    assert app.request("GET", "/me", **signed_with(SECRET)).status_code == 200
    rotate(app, SECRET)
    assert problem(app.request("GET", "/me", **signed_with(SECRET))) == (401, "invalid_token", None)
    assert app.request("GET", "/me", **signed_with(NEW_SECRET)).status_code == 200
