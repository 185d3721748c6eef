"""Has a release store some of everything, and keeps what its users would be left holding."""

import json
import re
from base64 import b64encode
from types import SimpleNamespace
from urllib.parse import quote

from tests.releases.installation import START, at
from tests.releases.price_cases import ABOVE_250, CASES, ticks_of
from tests.releases.version import PROGRAMS
from tests.servers import wait_until

NEVER_EXPIRES = ("--days", 36500)  # a token is checked against the real clock
VISITOR = "subscriber:visitor@example.com"
USERS = [
    *("ada", "seeker", "soon", "daily", "weekly", "unconfirmed", "sleeper", "retried", "gone"),
    *("linked", "bounced", "stopped", "queued", "undispatched", "streamed", VISITOR),
]
SPLIT = {"symbol": "SPLIT", "id": "2026-07", "ratio": "4"}
IDEMPOTENT = {
    "/alerts": {"symbol": "IDLE", "condition": "below", "target_price": "1.50"},
    "/job-alerts": {"query": {"keywords": "astronaut"}},
}
SEARCH = {
    "keywords": 'title:(welder OR "pipe fitter") -intern',
    "country": ["DE", "Austria"],
    "city": "Berlin",
    "level": "Senior",
    "team": "Yard",
    "company": "Müller Werft",
    "remote": False,
}
QUEUED_PHONE, QUEUED_DEVICE = "+12025550167", "cd" * 32
UNMAILED_JOBS = {"soon": "Baker", "daily": "Tailor", "weekly": "Florist"}  # by user


def job(job_id, title):
    """A posting that has every facet of `SEARCH`."""
    return {
        "id": job_id,
        "title": title,
        "description": f"<p>Work as our <b>{title}</b>.</p>",
        "url": f"https://jobs.example/{job_id}",
        "locations": [{"country": "DE", "city": "Berlin"}, {"country": "FR", "city": "Lyon"}],
        "expires_at": at(days=60),
        "updated_at": at(hours=-1),
    } | {name: SEARCH[name] for name in ("level", "team", "company", "remote")}


def post_jobs(site, jobs, event_type="job_created", **fields):
    events = [{"type": event_type, "job": each, **fields} for each in jobs]
    return site.call("POST", "/job-events", events)


def move_clock(site, **after_start):
    """A delivery under way would lose its lease, and then wait for a clock that stands still."""
    site.await_sending(*USERS)
    site.set_clock(**after_start)


def fill(site):
    held = SimpleNamespace(links={}, made_with_key={})
    site.tocsin("migrate")
    site.admin_token = site.tocsin("token", "operator", "--scope", "admin", *NEVER_EXPIRES)
    held.token = site.tocsin("token", "ada", *NEVER_EXPIRES)
    with site.serving():
        with site.working():
            _add_prices(site, held)
            _add_jobs(site, held)
            _add_links(site, held)
            _add_undelivered(site)
            _add_frame(site, held)
            if not site.has_servers:  # the files don't depend on the back end
                _add_exports(site, held)
            _await_background_work(site)
        if site.has_servers:
            _add_queued_tasks(site)
        held.replies = {
            request: site.call("GET", request[1], user=request[0]) for request in _reads(site)
        }
        if site.has_servers:
            _add_stream_records(site, held)
    return held


def _channel(site, user, kind, address, **fields):
    return site.call("POST", "/channels", {"kind": kind, "address": address, **fields}, user=user)


def _email(site, user):
    return _channel(site, user, "email", f"{user}@example.com", verified=True)


def _webhook(site, user):
    return _channel(site, user, "webhook", f"{site.webhooks.url}/{user}")


def _alert(site, user, symbol, **fields):
    """Makes `above 250`, on a symbol that is at 249."""
    site.call("POST", "/ticks", [{"symbol": symbol, "price": 249, "ts": at(minutes=-1)}])
    return site.call("POST", "/alerts", {"symbol": symbol, **ABOVE_250, **fields}, user=user)


def _fire(site, user, symbol, **fields):
    alert = _alert(site, user, symbol, **fields)
    site.call("POST", "/ticks", [{"symbol": symbol, "price": 251}])
    return alert


def _job_alert(site, user, query, frequency="immediate", **fields):
    body = {"query": query, "frequency": frequency, **fields}
    return site.call("POST", "/job-alerts", body, user=user)


def _add_prices(site, held):
    for hours, price in [(-72, 10), (-30, 14), (-2, 12), (-0.5, 11)]:
        site.call("POST", "/ticks", [{"symbol": "HISTORY", "price": price, "ts": at(hours=hours)}])
    site.call("PATCH", "/me", {"timezone": "Asia/Kolkata", "digest_time": "06:30"})
    email = _email(site, "ada")
    held.webhook_secret = _webhook(site, "ada")["secret"]
    _channel(site, "ada", "sms", "+12025550123", verified=True)
    _channel(site, "ada", "push", "ab" * 32, platform="apns")

    site.call("POST", "/symbols", [{"symbol": name, **case.symbol} for name, case in CASES.items()])
    site.call("POST", "/ticks", ticks_of("before", minutes=-20))
    made = {
        name: site.call("POST", "/alerts", {"symbol": name, **case.alert})
        for name, case in CASES.items()
    }
    for target in (260, 270, 280):
        site.call("POST", "/alerts", ABOVE_250 | {"symbol": "HOT", "target_price": target})
    site.tocsin("bands", "set", "HOT", 2)
    site.call("POST", "/ticks", ticks_of("after", minutes=-10))
    site.call("PATCH", f"/alerts/{made['PAUSED']['alert_id']}", {"status": "paused"})
    site.call("POST", "/splits", SPLIT)
    site.call("POST", "/splits", SPLIT | {"symbol": "TO-SPLIT", "effective_at": at(hours=1)})
    statuses = {alert["symbol"]: alert["status"] for alert in site.items("/alerts")}
    assert statuses == {name: case.status for name, case in CASES.items()}

    deleted = _fire(site, "ada", "DELETED")  # its fire stays
    site.call("DELETE", f"/alerts/{deleted['alert_id']}")
    _alert(site, "ada", "IDLE", channel_ids=[email["channel_id"]])
    for path, body in IDEMPOTENT.items():
        held.made_with_key[path] = site.call("POST", path, body, headers={"Idempotency-Key": path})


def _add_jobs(site, held):
    _email(site, "seeker")
    _webhook(site, "seeker")
    held.search = _job_alert(site, "seeker", SEARCH, name="Welding")
    paused = _job_alert(site, "seeker", {"keywords": "welder"})
    site.call("PATCH", f"/job-alerts/{paused['alert_id']}", {"status": "paused"}, user="seeker")
    _job_alert(site, "unconfirmed", {"keywords": "welder"})

    # A digest links to the whole list only if it has over 25 jobs.
    held.jobs = [job(f"w{number}", f"Welder, dock {number}") for number in range(27)]
    post_jobs(site, held.jobs)
    held.jobs[0] |= {"title": "Welder, dry dock", "updated_at": at(minutes=-30)}
    post_jobs(site, held.jobs[:1], "job_changed")
    post_jobs(site, [{"id": "w1", "updated_at": at(minutes=-30)}], "job_closed")
    held.jobs.append(job("imported", "Welder, imported"))
    post_jobs(site, held.jobs[-1:], notify=False)
    post_jobs(site, [job("last", "Welder, slipway")])
    move_clock(site, minutes=3)
    digest = site.await_mail("seeker@example.com")
    held.links |= {"matches": digest.link("matches"), "stop a search": digest.link("unsubscribe")}

    for user, title in UNMAILED_JOBS.items():
        _email(site, user)
        _job_alert(site, user, {"keywords": title}, "immediate" if user == "soon" else user)
        held.jobs.append(job(user, f"{title} wanted"))
        post_jobs(site, held.jobs[-1:])


def _add_links(site, held):
    _email(site, "linked")
    held.linked_alert = _fire(site, "linked", "LINKED", type="recurring")
    _channel(site, "linked", "email", "second@example.com")
    held.phone = _channel(site, "linked", "sms", "+12025550145")
    subscription = {"email": "visitor@example.com", "query": {"keywords": "diver"}}
    site.call("POST", "/subscriptions", subscription)
    _channel(site, "stopped", "email", "stopped@example.com")
    _email(site, "bounced")
    recipients = [{"emailAddress": "bounced@example.com"}]
    bounce = {"bounceType": "Permanent", "bouncedRecipients": recipients}
    site.call("POST", "/ses-events", {"eventType": "Bounce", "bounce": bounce})

    # A link signs in once. This one is spent now, for its cookie.
    held.spent_link = site.tocsin("login", "ada")
    held.cookie = sign_in(site, held.spent_link)
    held.links["printed sign-in"] = site.tocsin("login", "seeker")
    _submit(site, "/", "/console/sign-in", {"address": "linked@example.com"})

    site.await_sending("linked", "stopped", VISITOR)
    fired = site.await_mail("linked@example.com", "LINKED")
    confirmation = site.await_mail("second@example.com")
    held.links |= {
        "manage": fired.link("manage"),
        "stop an alert": fired.link("unsubscribe"),
        "confirm an address": confirmation.link("confirm"),
        "stop all mail": confirmation.link("unsubscribe"),
        "confirm a search": site.await_mail("visitor@example.com").link("confirm"),
        "mailed sign-in": site.await_mail("linked@example.com", "/sign-in/").link("sign-in"),
    }
    (text,) = (text for number, text in site.aws.texts() if number == "+12025550145")
    held.sms_code = re.search(r"\d{6}", text)[0]
    site.request("POST", site.await_mail("stopped@example.com").link("unsubscribe"), form={})


def _cookie(reply):
    return {"Cookie": reply.headers.get("Set-Cookie", "").partition(";")[0]}


def _submit(site, page_url, action_url, fields):
    """Posts a form of the console as a browser does, with the page's cookie and CSRF token."""
    page = site.request("GET", page_url)
    token = re.search(r'name="csrf_token" value="([^"]+)"', page.data.decode())
    assert token, f"{page_url} gave {page.status}, with no form"
    form = fields | {"csrf_token": token[1]}
    return site.request("POST", action_url, form=form, headers=_cookie(page))


def sign_in(site, link):
    """Returns the session's cookie, as a header."""
    return _cookie(_submit(site, link, link, {}))


def _add_undelivered(site):
    site.await_sending("ada", "seeker")  # so that the refusals below go to nobody else
    refusals = {"retried": lambda call: call.answer(503, Retry_After="3600"), "gone": 410}
    for user, refusal in refusals.items():
        site.webhooks.replies.append(refusal)
        _webhook(site, user)
        _fire(site, user, user.upper())
        site.await_sending(user)
    _email(site, "sleeper")
    site.call("PATCH", "/me", {"quiet_hours": {"start": "11:00", "end": "13:00"}}, user="sleeper")
    _fire(site, "sleeper", "QUIET")


def _add_frame(site, held):
    _alert(site, "ada", "FRAMED")
    ticks = [
        {"symbol": "FRAMED", "price": "249.99", "ts": at(seconds=1), "seq": 1},
        {"symbol": "FRAMED", "price": "250.0125", "ts": at(seconds=2), "seq": 2},
        {"symbol": "框", "price": "5", "ts": at(), "currency": "JPY", "asset_type": "product"},
        {"symbol": "框", "in_stock": False, "ts": at(seconds=1)},
    ]
    held.frame = site.folder / "ticks.frame"
    site.run(PROGRAMS / "pack_frame.py", json.dumps(ticks), held.frame)


def _add_exports(site, held):
    held.exports = [site.folder / "alerts.jsonl", site.folder / "alerts.csv"]
    for file in held.exports:
        file.write_text(site.tocsin("alerts", "export", "--output", file.suffix[1:]) + "\n")


def _await_background_work(site):
    """Waits until the API's replies have stopped changing."""
    site.await_sending(*USERS)
    wait_until(
        lambda: [row["state"] for row in site.rows("bands", "list")] == ["settled"],
        "the bands",
        pause_sec=0.5,
    )
    wait_until(
        lambda: len(site.items("/history", symbol="HISTORY", range="week")) == 4,
        "the history",
        pause_sec=0.1,
    )


def _add_queued_tasks(site):
    """No sender runs. One user's deliveries get as far as RQ, and another's stay in SQL."""
    for user in ("queued", "undispatched", "streamed"):
        _email(site, user)
        _webhook(site, user)
    _channel(site, "queued", "sms", QUEUED_PHONE, verified=True)
    _channel(site, "queued", "push", QUEUED_DEVICE, platform="apns")
    _fire(site, "queued", "QUEUED")

    def are_leased():
        deliveries = site.items("/deliveries", "queued")
        return sum(each["next_attempt_at"] != each["created_at"] for each in deliveries) == 4

    with site.working("dispatcher"):
        wait_until(are_leased, "the dispatcher")
    _fire(site, "undispatched", "UNDISPATCHED")
    _alert(site, "streamed", "STREAMED")


def _add_stream_records(site, held):
    """Lambda doesn't wait for SQL, and no recorder runs, so all this is only in Redis."""
    ticks = [{"symbol": "STREAMED", "price": price, "ts": at()} for price in (251, 240)]
    payloads = [*map(json.dumps, ticks), "not a tick"]
    records = [
        {
            "eventID": f"shardId-000000000000:{sequence}",
            "eventSourceARN": "arn:aws:kinesis:us-east-1:123456789012:stream/ticks",
            "kinesis": {
                "sequenceNumber": str(sequence),
                "approximateArrivalTimestamp": START.timestamp(),
                "data": b64encode(payload.encode()).decode(),
            },
        }
        for sequence, payload in enumerate(payloads, 1)
    ]
    site.invoke("functions.kinesis.ticks", {"Records": records})
    assert site.items("/fires", "streamed") == []
    held.quarantine = site.rows("quarantine", "list")
    assert len(held.quarantine) == 1
    held.cloudwatch = cloudwatch_metrics(site)


def cloudwatch_metrics(site):
    """Each published metric's namespace, name and dimensions."""
    lines = site.invoke("functions.upkeep.handle", {}).splitlines()
    return {
        (group["Namespace"], metric["Name"], *dimensions)
        for line in lines
        for group in json.loads(line)["_aws"]["CloudWatchMetrics"]
        for metric in group["Metrics"]
        for dimensions in group["Dimensions"]
    }


def _reads(site):
    """The requests, each a user and a path, that show all that the API can of the store."""
    lists = ["/alerts", "/fires", "/job-alerts", "/channels", "/deliveries"]
    for user in USERS:
        yield user, "/me"
        yield from ((user, f"{path}?limit=200") for path in lists)
        for alert in site.items("/job-alerts", user):
            yield user, f"/job-alerts/{alert['alert_id']}/matches?limit=200"
    for path in lists:  # a program may have kept a cursor
        if cursor := site.call("GET", f"{path}?limit=2")["next_cursor"]:
            yield "ada", f"{path}?limit=200&cursor={quote(cursor)}"
    yield "ada", "/symbols?limit=200"
    for length in ("hour", "day", "week", "year"):
        yield "ada", f"/history?symbol=HISTORY&range={length}"
