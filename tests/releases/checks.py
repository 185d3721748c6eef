"""What must hold after an upgrade. Each check takes the installation and what its users hold.

The checks run in the order of the lists at the end, on a clock that only they move.
"""

import json
from collections import Counter, defaultdict
from datetime import datetime

from standardwebhooks import Webhook

from tests.releases import filling
from tests.releases.filling import USERS, VISITOR, job, move_clock, post_jobs, sign_in
from tests.releases.price_cases import CASES, ticks_of
from tests.servers import wait_until


def losses(old, new, path):
    """Each value of `old` that `new` lacks. Objects may gain fields, and alerts warnings."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            yield from losses(value, new.get(name, "(missing)"), f"{path}.{name}")
    elif path.endswith(".warnings") and isinstance(new, list):
        yield from (f"{path} has lost {code}" for code in old if code not in new)
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{path} had {len(old)} items, and has {len(new)}"
        else:
            for place, pair in enumerate(zip(old, new, strict=True)):
                yield from losses(*pair, f"{path}[{place}]")
    elif type(old) is not type(new) or old != new:
        yield f"{path} was {old!r}, and is {new!r}"


def _calls_to(site, user):
    return [call for call in site.webhooks.calls if call.path == f"/{user}"]


def _fired_prices(site, user="ada", leaving_out=()):
    """The crossed prices by symbol, oldest first."""
    found = defaultdict(list)
    for fire in reversed(site.items("/fires", user)):
        if fire["fire_id"] not in leaving_out:
            found[fire["symbol"]].append(fire["crossed_price"])
    return found


def _statuses(site, path, user):
    return [item["status"] for item in site.items(path, user)]


def the_api_returns_all_that_it_did(site, held):
    lost = [
        loss
        for (user, path), reply in held.replies.items()
        for loss in losses(reply, site.call("GET", path, user=user), f"{user}: {path}")
    ]
    assert not lost, "\n".join(lost)


def _assert_notified_once(site, user):
    site.await_sending(user)
    assert _fired_prices(site, user) == {user.upper(): ["251"]}
    assert [call.event["data"]["symbol"] for call in _calls_to(site, user)] == [user.upper()]
    assert [user.upper() in mail.subject for mail in site.mails(f"{user}@example.com")] == [True]


def queued_tasks_are_sent_once(site, held):
    """The clock stands still, so no lease ends: only the queued task can send its deliveries."""
    _assert_notified_once(site, "queued")
    assert [number for number, _ in site.aws.texts()].count(filling.QUEUED_PHONE) == 1
    assert [device for device, _ in site.aws.pushes()].count(filling.QUEUED_DEVICE) == 1


def deliveries_with_no_task_yet_are_sent_once(site, held):
    _assert_notified_once(site, "undispatched")


def fires_that_were_only_in_redis_are_recorded_once(site, held):
    wait_until(lambda: site.items("/fires", "streamed"), "the fire", pause_sec=0.05)
    _assert_notified_once(site, "streamed")


def quotes_that_were_only_in_redis_are_kept(site, held):
    """The tick after the fire moved no alert, so only a checkpoint could bring it to SQL."""
    assert site.call("GET", "/symbols/STREAMED")["last_price"] == "240"


def samples_that_were_waiting_reach_the_history(site, held):
    """The release took these ticks while no `upkeep` ran."""

    def closes():
        return [point["close"] for point in site.items("/history", symbol="UNDISPATCHED")]

    wait_until(lambda: closes() == ["251", "249"], "the history", pause_sec=0.1)


def the_history_goes_on(site, held):
    def days():
        found = site.items("/history", symbol="HISTORY", range="year")
        return [(point["low"], point["high"], point["close"]) for point in found]

    for price in (15, 13):
        site.call("POST", "/ticks", [{"symbol": "HISTORY", "price": price}])
    expected = [("11", "15", "13"), ("14", "14", "14"), ("10", "10", "10")]
    wait_until(lambda: days() == expected, "the history", pause_sec=0.1)


def the_quarantine_is_kept(site, held):
    assert not list(losses(held.quarantine, site.rows("quarantine", "list"), "quarantine"))


def cloudwatch_gets_the_same_metrics(site, held):
    # A latency is published only if something was timed since the last call.
    expected = {metric for metric in held.cloudwatch if "p99" not in metric[1]}
    assert expected
    assert expected <= filling.cloudwatch_metrics(site)


def tokens_and_sign_ins_work(site, held):
    mine = site.call("GET", "/channels", token=held.token)
    assert "ada@example.com" in [channel["address"] for channel in mine["items"]]
    cookies = {
        "ada": held.cookie,
        "seeker": sign_in(site, held.links["printed sign-in"]),
        "linked": sign_in(site, held.links["mailed sign-in"]),
    }
    for user, cookie in cookies.items():
        page = site.request("GET", "/console/channels", headers=cookie)
        assert f"{user}@example.com" in page.data.decode()
    assert site.request("GET", held.spent_link).status == 404


def repeated_requests_change_nothing(site, held):
    for path, body in filling.IDEMPOTENT.items():
        again = site.call("POST", path, body, headers={"Idempotency-Key": path})
        assert again["alert_id"] == held.made_with_key[path]["alert_id"]
    site.call("POST", "/splits", filling.SPLIT)
    assert site.call("GET", "/symbols/SPLIT")["last_price"] == "240"


def suppressed_addresses_stay_so(site, held):
    for name, reason in [("bounced", "bounced"), ("stopped", "unsubscribed")]:
        body = {"kind": "email", "address": f"{name}@example.com", "verified": True}
        assert site.call("POST", "/channels", body, user="new")["suppressed_because"] == reason


def _follow(site, link, **form):
    """Opens the link and, given a form, posts that. Returns the page."""
    page = site.request("GET", link)
    assert page.status == 200, link
    if form:
        assert site.request("POST", link, form=form).status < 400, link
    return page.data.decode()


ONE_CLICK = {"List-Unsubscribe": "One-Click"}


def links_in_mail_work(site, held):
    def status_of(address):
        return {c["address"]: c["status"] for c in site.items("/channels", "linked")}[address]

    assert "Welder, slipway" in _follow(site, held.links["matches"])
    _follow(site, held.links["confirm a search"], confirm="")
    assert _statuses(site, "/job-alerts", VISITOR) == ["active"]
    _follow(site, held.links["confirm an address"], confirm="")
    assert status_of("second@example.com") == "active"
    _follow(site, held.links["stop all mail"], **ONE_CLICK)
    assert status_of("second@example.com") == "suppressed"
    _follow(site, held.links["stop an alert"], **ONE_CLICK)
    assert _statuses(site, "/alerts", "linked") == ["paused"]
    resume = {"action": "resume", "alert_id": held.linked_alert["alert_id"]}
    assert "LINKED" in _follow(site, held.links["manage"], **resume)
    assert _statuses(site, "/alerts", "linked") == ["armed"]
    path = f"/channels/{held.phone['channel_id']}/confirm"
    assert site.call("POST", path, {"code": held.sms_code}, user="linked")["status"] == "active"


def deliveries_that_were_put_off_are_sent_once(site, held):
    assert site.mails("sleeper@example.com") == []
    (refused,) = _calls_to(site, "retried")
    move_clock(site, hours=2)
    site.await_sending("sleeper", "retried")
    assert ["QUIET" in mail.subject for mail in site.mails("sleeper@example.com")] == [True]
    retries = _calls_to(site, "retried")[1:]
    assert [call.id for call in retries] == [refused.id]
    assert not list(losses(refused.event, retries[0].event, "event"))


def alerts_go_on_from_their_phases(site, held):
    move_clock(site, hours=3)
    old = {fire["fire_id"] for fire in held.replies["ada", "/fires?limit=200"]["items"]}
    site.call("POST", "/ticks", ticks_of("upgraded", minutes=5))
    fired = _fired_prices(site, leaving_out=old)
    assert fired == {symbol: case.fires for symbol, case in CASES.items() if case.fires}
    assert [alert["status"] for alert in site.items("/alerts", symbol="EXPIRING")] == ["expired"]


def webhooks_keep_their_secret_and_their_fields(site, held):
    site.await_sending("ada")
    calls = [call for call in _calls_to(site, "ada") if call.event["type"] == "alert.fired"]
    notified = Counter(call.event["data"]["fire_id"] for call in calls)
    assert notified == Counter(fire["fire_id"] for fire in site.items("/fires"))

    oldest, newest = calls[0], calls[-1]
    assert oldest.event["data"].keys() <= newest.event["data"].keys()
    headers = {name.lower(): value for name, value in newest.headers.items()}
    sent_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), site.now.tzinfo)
    signature = Webhook(held.webhook_secret).sign(newest.id, sent_at, newest.body.decode())
    assert signature in headers["webhook-signature"].split()


def the_frame_is_read(site, held):
    headers = {"Content-Type": "application/vnd.tocsin.ticks"}
    report = site.call("POST", "/ticks", data=held.frame.read_bytes(), headers=headers)
    assert report["accepted"] == 4
    assert _fired_prices(site)["FRAMED"] == ["250.0125"]
    expected = {"last_price": "5", "currency": "JPY", "asset_type": "product", "in_stock": False}
    assert not list(losses(expected, site.call("GET", "/symbols/%E6%A1%86"), "symbol"))


def only_new_jobs_are_announced(site, held):
    def matches():
        found = site.items(f"/job-alerts/{held.search['alert_id']}/matches", "seeker")
        return Counter(match["job_id"] for match in found)

    before = matches()
    report = post_jobs(site, held.jobs)
    assert report["accepted"] == len(held.jobs) - 1  # the closed one's event is stale
    post_jobs(site, [job("new", "Pipe fitter"), job("excluded", "Welder, intern")])
    assert matches() - before == {"new": 1}

    move_clock(site, hours=4)
    assert site.await_mail("seeker@example.com", "Pipe fitter").jobs == ["Pipe fitter"]
    site.await_sending("seeker")
    assert len(site.mails("seeker@example.com")) == 2
    notified = [call.event["data"]["job_id"] for call in _calls_to(site, "seeker")]
    assert Counter(notified) == matches()


def a_digests_link_stops_its_search(site, held):
    _follow(site, held.links["stop a search"], **ONE_CLICK)
    assert _statuses(site, "/job-alerts", "seeker") == ["paused", "unsubscribed"]


def waiting_digests_are_mailed_once(site, held):
    assert site.mails("daily@example.com") == site.mails("weekly@example.com") == []
    move_clock(site, days=6)
    for user, title in filling.UNMAILED_JOBS.items():
        (alert,) = site.items("/job-alerts", user)
        path = f"/job-alerts/{alert['alert_id']}/matches"
        wait_until(
            lambda path=path, user=user: all(
                match["state"] not in ("pending", "queued") for match in site.items(path, user)
            ),
            f"the digest of {user}",
        )
        assert [mail.jobs for mail in site.mails(f"{user}@example.com")] == [[f"{title} wanted"]]
    site.await_sending(*USERS)
    repeated = [key for key, n in Counter(call.id for call in site.webhooks.calls).items() if n > 1]
    assert repeated == [_calls_to(site, "retried")[0].id]


def exports_are_imported(site, held):
    """Each goes into an empty store, with the changes of status that docs/moving-data.md lists."""
    becomes = {"cooldown": "armed", "active": "pending"}
    expected = [
        row | {"status": becomes.get(row["status"], row["status"])}
        for row in map(json.loads, held.exports[0].read_text().splitlines())
    ]

    def in_order(rows):
        rows = [{name: value for name, value in row.items() if name != "id"} for row in rows]
        return sorted(rows, key=lambda row: row["user_id"])  # a user's stay in the file's order

    for file in held.exports:
        empty = {
            "TOCSIN_DATA_DIR": f"{file}.data",
            "TOCSIN_DATABASE_URL": "",
            "TOCSIN_REDIS_URL": "",
        }
        site.tocsin("alerts", "import", file, **empty)
        found = site.rows("alerts", "export", **empty)
        assert not list(losses(in_order(expected), in_order(found), file.name))


ON_SERVERS = [
    queued_tasks_are_sent_once,
    deliveries_with_no_task_yet_are_sent_once,
    fires_that_were_only_in_redis_are_recorded_once,
    quotes_that_were_only_in_redis_are_kept,
    samples_that_were_waiting_reach_the_history,
    the_quarantine_is_kept,
    cloudwatch_gets_the_same_metrics,
]
EVERYWHERE = [
    the_history_goes_on,
    tokens_and_sign_ins_work,
    repeated_requests_change_nothing,
    suppressed_addresses_stay_so,
    links_in_mail_work,
    deliveries_that_were_put_off_are_sent_once,
    alerts_go_on_from_their_phases,
    webhooks_keep_their_secret_and_their_fields,
    the_frame_is_read,
    only_new_jobs_are_announced,
    a_digests_link_stops_its_search,
    waiting_digests_are_mailed_once,
]
WHEN_EMBEDDED = [exports_are_imported]
