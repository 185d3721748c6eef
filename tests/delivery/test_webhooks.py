import socket
import time
from dataclasses import replace
from email.utils import format_datetime
from ipaddress import ip_network
from unittest import mock

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.api.problems import problem
from tests.harness import on
from tests.servers import HOST, free_port, wait_until
from tocsin import times
from tocsin.delivery.channels.egress import EgressPolicy
from tocsin.delivery.channels.webhook import SLOTS_PER_OWNER, SLOTS_PER_URL
from tocsin.delivery.records import Kind
from tocsin.delivery.sending import slots
from tocsin.delivery.sending.unit_of_work import DeliveryUnitOfWork
from tocsin.times import DAY, HOUR, MINUTE, SECOND, parse_time, to_datetime

EMBEDDED = on("embedded")


def fire_to(app, url):
    channel = app.channel("webhook", url)
    app.fire()
    app.deliver()
    return channel


def wait_before_retry(app):
    return parse_time(app.deliveries("next_attempt_at")[0]) - app.now


def test_a_retry_has_the_same_id_and_body_and_a_fresh_signature(app, receiver):
    app.now = times.now() - 10 * SECOND
    receiver.replies.append(503)
    secret = fire_to(app, receiver.url)["secret"]
    app.deliver(after=10 * SECOND)

    first, second = receiver.calls
    assert (first.id, first.body) == (second.id, second.body)
    assert first.headers["webhook-signature"] != second.headers["webhook-signature"]
    assert Webhook(secret).verify(second.body, second.headers)["data"] == app.fires()[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(second.body + b" ", second.headers)
    assert app.deliveries("status", "attempts", "unknown_outcomes", "last_error") == [
        ("sent", 2, 0, None)
    ]


@EMBEDDED
def test_retries_start_within_ten_seconds_and_spread_over_days_with_jitter(app):
    fire_to(app, f"http://{HOST}:{free_port()}")
    waits = []
    while app.deliveries("status", "last_error") == [("queued", "cannot_connect")]:
        waits.append(wait_before_retry(app))
        app.deliver(after=waits[-1])
    assert app.deliveries("status", "attempts", "unknown_outcomes") == [("failed", 11, 0)]
    assert waits[0] <= 10 * SECOND
    assert waits[:-1] == sorted(waits[:-1])
    assert DAY < sum(waits) < 3 * DAY
    assert any(wait % SECOND for wait in waits)


@EMBEDDED
@pytest.mark.parametrize("asked", ["seconds", "date", "too long", "nonsense"])
def test_retry_after_is_heeded_within_reason(app, receiver, asked):
    value, least, most = {
        "seconds": ("3600", HOUR, HOUR),
        "date": (format_datetime(to_datetime(app.now + HOUR), usegmt=True), HOUR, HOUR),
        "too long": ("999999999", DAY, DAY),
        "nonsense": ("soon", SECOND, 5 * SECOND),
    }[asked]
    receiver.replies.append(lambda handler: handler.answer(429, Retry_After=value))
    fire_to(app, receiver.url)
    assert least <= wait_before_retry(app) <= most


@EMBEDDED
def test_gone_stops_the_channel_until_it_is_posted_again(app, receiver):
    receiver.replies.append(410)
    fire_to(app, receiver.url)
    app.fire()
    app.deliver(after=DAY)
    assert app.deliveries("status", "last_error") == [("failed", "HTTP 410")]
    assert app.items("/channels")[0]["status"] == "suppressed"
    assert fire_to(app, receiver.url)["status"] == "active"
    assert len(receiver.calls) == 2


@EMBEDDED
def test_no_redirect_is_followed_and_no_cookie_is_kept(app, receiver):
    headers = {"Location": f"{receiver.url}/elsewhere", "Set_Cookie": "a=b"}
    receiver.replies.append(lambda handler: handler.answer(307, **headers))
    fire_to(app, f"http://localhost:{receiver.server_port}/hook")
    assert app.deliveries("last_error") == ["HTTP 307"]
    app.deliver(after=MINUTE)
    assert [(call.path, "Cookie" in call.headers) for call in receiver.calls] == [
        ("/hook", False)
    ] * 2


@EMBEDDED
def test_an_endless_body_is_not_read_and_endless_headers_are_refused(app, receiver):
    def endless(start, piece):
        def reply(handler):
            handler.wfile.write(start)
            while not receiver.closing.is_set():
                handler.wfile.write(piece * 1000)

        return reply

    receiver.replies.append(endless(b"HTTP/1.1 200 OK\r\n", b"A: b\r\n"))
    receiver.replies.append(endless(b"HTTP/1.0 200 OK\r\n\r\n", b"body"))
    fire_to(app, receiver.url)
    assert app.deliveries("last_error", "unknown_outcomes") == [("no_answer", 1)]
    app.deliver(after=MINUTE)
    assert app.deliveries("status") == ["sent"]


@EMBEDDED
@pytest.mark.parametrize(
    ("reply", "state"),
    [
        (b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", ("sent", None, 0)),
        (b"HTTP/1.1 101 Switching Protocols\r\n\r\n", ("queued", "HTTP 101", 0)),
        (b"220 mail.example.com ESMTP\r\n\r\n", ("queued", "no_answer", 1)),
        (b"HTTP/1.1 200 O", ("queued", "no_answer", 1)),
        (b"", ("queued", "no_answer", 1)),
    ],
    ids=["interim", "upgrade", "not HTTP", "cut short", "none"],
)
def test_only_a_whole_final_reply_is_an_answer(app, receiver, reply, state):
    def answer(handler):
        handler.wfile.write(reply)
        handler.close_connection = True

    receiver.replies.append(answer)
    fire_to(app, receiver.url)
    assert app.deliveries("status", "last_error", "unknown_outcomes") == [state]


@EMBEDDED
@pytest.mark.parametrize(("body", "connections"), [(b"whole", 1), (b"who", 2)])
def test_a_connection_is_used_again_only_after_a_whole_reply(app, receiver, body, connections):
    def answer(handler):
        clients.add(handler.client_address)
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n" + body)
        handler.close_connection = len(receiver.calls) == 2

    clients = set()
    receiver.replies += [answer, answer]
    fire_to(app, receiver.url)
    app.fire("B")
    app.deliver()
    assert (app.deliveries("status"), len(clients)) == (["sent", "sent"], connections)


@EMBEDDED
def test_a_request_has_the_encoded_path_and_only_its_own_headers(app, receiver):
    fire_to(app, f"{receiver.url}/café?to=a%2Fb#unsent")
    app.fire("LONGER")
    app.deliver()
    assert len(receiver.calls) == 2
    for call in receiver.calls:
        assert call.path == "/caf%C3%A9?to=a/b"
        assert sorted(name.lower() for name in call.headers) == [
            *("accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"),
            *("webhook-id", "webhook-signature", "webhook-timestamp"),
        ]
        assert call.headers["Content-Length"] == str(len(call.body))
        assert call.headers["Content-Type"] == "application/json"


@on("embedded", "servers")
def test_a_dead_webhook_holds_up_nobody_else(app, receiver):
    def run_tasks():
        app.delivery.dispatcher.step()
        while app.delivery.workers[Kind.WEBHOOK].step(wait_sec=None):
            pass

    app.channel("webhook", f"{receiver.url}/dead")
    app.channel("webhook", f"{receiver.url}/alive", user="bob")
    app.send(249)
    app.recurring("above", 250, cooldown_sec=0)
    app.send(*[251, 249] * (SLOTS_PER_URL + 10))
    run_tasks()
    app.fire("MSFT", user="bob")
    run_tasks()

    wait_until(lambda: app.deliveries("status", user="bob") == ["sent"], "bob's webhook")
    wait_until(lambda: len(receiver.calls) == SLOTS_PER_URL + 1, "the calls that hang")
    assert len(app.deliveries("status", status="sending")) == SLOTS_PER_URL
    assert app.deliveries("attempts", "last_error", status="queued") == [(0, "endpoint_busy")] * 10
    receiver.closing.set()


@EMBEDDED
def test_a_slow_database_does_not_make_a_webhook_count_as_busy(app, receiver, monkeypatch):
    def begin(*args):
        time.sleep(2 * slots.SLOW_SEC)
        return [None] * len(args[1])  # as if their leases were lost, so that none is called

    monkeypatch.setattr(DeliveryUnitOfWork, "begin", begin)
    monkeypatch.setattr(slots, "SLOW_SEC", 0.01)
    app.channel("webhook", receiver.url)
    app.send(249)
    app.recurring("above", 250, cooldown_sec=0)
    app.send(*[251, 249] * (SLOTS_PER_URL + 1))
    app.deliver()
    assert app.deliveries("status", "last_error") == [("queued", None)] * (SLOTS_PER_URL + 1)


@EMBEDDED
def test_one_users_many_dead_webhooks_leave_room_on_their_host(app, receiver):
    for number in range(5):
        app.channel("webhook", f"{receiver.url}/dead/{number}")
    app.channel("webhook", f"{receiver.url}/alive", user="bob")
    app.send(249)
    app.recurring("above", 250, cooldown_sec=0)
    app.send(*[251, 249] * SLOTS_PER_URL)
    app.now += 1
    app.fire("MSFT", user="bob")
    while app.delivery.dispatcher.step() + app.delivery.workers[Kind.WEBHOOK].step(wait_sec=None):
        pass
    wait_until(lambda: app.deliveries("status", user="bob") == ["sent"], "bob's webhook")
    wait_until(lambda: len(receiver.calls) == SLOTS_PER_OWNER + 1, "the calls that hang")
    receiver.closing.set()


@EMBEDDED
def test_what_failed_on_a_webhook_that_is_gone_can_be_retried_once_it_is_back(app, receiver):
    receiver.replies.append(410)
    fire_to(app, receiver.url)
    assert app.services.deliveries.retry(None, None) == 0
    app.channel("webhook", receiver.url)
    assert app.services.deliveries.retry(None, None) == 1
    app.deliver()
    assert app.deliveries("status") == ["sent"]


NOT_PUBLIC = [
    *("127.0.0.2", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.7", "100.64.0.1"),
    *("0.0.0.0", "224.0.0.1", "255.255.255.255", "192.0.0.8"),
    *("::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff02::1"),
    *("::ffff:10.1.2.3", "::10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::"),
]


@pytest.mark.parametrize("ip", NOT_PUBLIC)
def test_what_is_not_the_public_internet_is_refused(ip):
    assert not EgressPolicy().admits(ip)


def test_public_and_listed_addresses_are_admitted():
    assert all(map(EgressPolicy().admits, ["93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822"]))
    listed = EgressPolicy((ip_network("10.1.0.0/16"),))
    assert [listed.admits(ip) for ip in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")] == [
        True,
        True,
        False,
    ]


@EMBEDDED
@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "[::1]", "localhost", "a.LOCALHOST.", "10.1.2.3:80", "127.1", "2130706433"],
)
def test_an_address_that_is_plainly_private_is_refused_at_once(app_with, host):
    body = {"kind": "webhook", "address": f"http://{host}/hook"}
    reply = app_with(webhook_allow=()).request("POST", "/channels", body)
    assert problem(reply) == (400, "address_not_allowed", "address")


@EMBEDDED
@pytest.mark.parametrize(
    "ips", [["10.1.2.3"], ["::ffff:10.1.2.3"], ["fd00::1", "169.254.0.7"]], ids=str
)
def test_a_name_that_resolves_to_a_private_address_is_never_connected_to(app, ips):
    def resolve(_host, port, *_args, **_options):
        return [
            (socket.AF_INET6, socket.SOCK_STREAM, 6, "", (ip, port, 0, 0))
            if ":" in ip
            else (socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, port))
            for ip in ips
        ]

    with (
        mock.patch("socket.getaddrinfo", resolve),
        mock.patch("socket.socket.connect", side_effect=OSError("no network")) as connect,
    ):
        fire_to(app, "https://hooks.example.com/")
    assert app.deliveries("status", "last_error") == [("failed", "address_not_allowed")]
    connect.assert_not_called()


@EMBEDDED
def test_an_address_that_is_no_longer_listed_is_refused_when_it_is_used(app, receiver):
    app.channel("webhook", receiver.url)
    app.settings = replace(app.settings, webhook_allow=())
    app.restart()
    app.fire()
    app.deliver()
    assert (receiver.calls, app.deliveries("last_error")) == ([], ["address_not_allowed"])
