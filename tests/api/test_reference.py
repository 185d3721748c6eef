"""/docs: it has every route, needs nothing from elsewhere, and its commands work."""

import re
import shlex
from string import Template

import lxml.html
import pytest

from tests.harness import bearer, on

pytestmark = on("embedded")


@pytest.fixture
def page(app):
    return lxml.html.fromstring(app.client.get("/docs").text)


def words(element):
    return " ".join(element.text_content().split())


def test_it_has_every_route_and_every_field_of_the_document(app, page):
    document = app.client.get("/openapi.json").json
    assert sorted(map(words, page.iter("h3"))) == sorted(
        f"{method.upper()} {path}"
        for path, item in document["paths"].items()
        for method in item.keys() - {"parameters"}
    )
    schemas = document["components"]["schemas"]
    del schemas["PaginationMetadata"]  # flask-smorest's own, which no route uses
    shown = {words(name).rpartition(".")[2] for name in page.xpath("//dt/code")}
    assert {name for each in schemas.values() for name in each.get("properties", ())} <= shown

    history = words(page.get_element_by_id("get-api-v1-history"))
    for part in (
        "symbol required",
        "1 to 200. By default, 50.",
        "One of hour, day,",
        "items[].low",
    ):
        assert part in history


def test_a_route_shows_the_scope_for_which_it_refuses_a_plain_token(app, page):
    shown, refused = {}, {}
    for route in page.iter("article"):
        method, path = words(route.find(".//h3")).split()
        shown[method, path] = re.findall(r"Scope: (\w+)", words(route.find("header")))
        reply = app.client.open(path, method=method, headers=bearer("ada"))
        refused[method, path] = re.findall(r"needs a token with the scope `(\w+)`", reply.text)
    assert shown == refused
    assert shown["POST", "/api/v1/ticks"] == ["ingest"]


def test_it_loads_only_its_own_files_and_every_anchor_leads_somewhere(app, page):
    assert "default-src 'none'" in app.client.get("/docs").headers["Content-Security-Policy"]
    assert not page.xpath("//*[@style] | //style | //script")
    for link in {link for _, _, link, _ in page.iterlinks()}:
        if link.startswith("#"):
            assert len(page.xpath("//*[@id = $name]", name=link[1:])) == 1
        else:
            assert re.match("/(?!/)", link)
            with app.client.get(link) as reply:
                assert reply.status_code < 400


def test_its_commands_are_taken_by_the_api(app, page):
    app.send(249)
    token = bearer("ada", "admin")["Authorization"].split()[1]
    channel_id = app.email()["channel_id"]
    price_alert, job_alert = app.alert("above", 300), app.job_alert("python")
    refused = {}
    for route in sorted(page.iter("article"), key=lambda each: each.get("id").startswith("delete")):
        alert = job_alert if "job-alerts" in route.get("id") else price_alert
        line = Template(route.find("pre").text_content().replace("\\\n", "")).substitute(
            TOKEN=token, ALERT_ID=alert["alert_id"], CHANNEL_ID=channel_id
        )
        parts = shlex.split(line)[1:]
        url = parts.pop(2 if parts[0] == "-X" else 0)
        options = list(zip(parts[::2], parts[1::2], strict=True))
        reply = app.client.open(
            url,
            method=dict(options).get("-X", "GET"),
            headers=[tuple(value.split(": ")) for flag, value in options if flag == "-H"],
            data=dict(options).get("-d"),
        )
        if reply.status_code >= 300:
            refused[route.get("id")] = reply.json["code"]
    assert refused == {"post-api-v1-ses-events": "invalid_json"}  # it sends a file of the reader's
