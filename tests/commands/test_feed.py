"""`tocsin feed`, to a running service."""

import json
import subprocess
from dataclasses import replace

import pytest

from tests.commands.processes import CHECKOUT, TOCSIN, environment, run, started
from tests.harness import job, on
from tests.servers import wait_until

pytestmark = on("embedded")


@pytest.fixture
def api(settings):
    with started(*TOCSIN, "serve", "--port", "0", env=environment(settings)) as server:
        api = server.api()
        api.env = environment(replace(settings, public_url=api.address))
        api.put_symbol()
        api.recurring("above", 250, cooldown_sec=0)
        yield api


def feed(api, *args, **options):
    return run(*TOCSIN, "feed", *args, **{"env": api.env} | options)


def test_redundant_files_are_merged_and_a_faulty_one_sends_nothing(api, tmp_path):
    files = {
        "a.csv": "Ticker;Price;Seq;Date\nAAPL;249,5;1;18.07.2026\nAAPL;249;3;18.07.2026",
        "b.csv": "symbol,price,seq,ts\nAAPL,249.5,1,2026-07-18\nAAPL,251,2,2026-07-18\nAAPL,,4,",
        "c.csv": "symbol,price,ts\n" + "AAPL,1,2026-07-18\n" * 30_000 + "AAPL,2,soon",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    result = feed(api, "c.csv", cwd=tmp_path)
    assert (result.returncode, api.symbol()["last_price"]) == (1, None)
    assert "c.csv, line 30002" in result.stderr

    result = feed(api, "a.csv", "b.csv", cwd=tmp_path)
    assert (result.returncode, result.stdout, api.fired_prices()) == (0, "", ["251"])
    assert result.stderr.splitlines() == [
        f"Ticks sent to {api.address}: 3.",
        "Not counted: 1 duplicate, 1 price_missing.",
    ]


def test_a_pipe_is_sent_as_it_comes_and_outlives_a_bad_line(api):
    command = [*TOCSIN, "feed", "-", "--symbol", "AAPL"]
    with started(*command, env=api.env, stdin=subprocess.PIPE) as feeder:
        feeder.popen.stdin.write(b'Starting\n{"price": 249}\n{oops\n{"Price": "$251.00"}\n')
        feeder.popen.stdin.flush()
        wait_until(lambda: api.fired_prices() == ["251"], "the fire")
        assert feeder.stop() == 1
        assert "standard input, line 3: This is not valid JSON" in feeder.output
        assert f"{api.address}: 2." in feeder.output

    assert feed(api, "-", input="symbol,price\nAAPL,249\nAAPL,252\n").returncode == 0
    assert api.fired_prices() == ["251", "252"]


def test_a_product_that_sells_out_and_comes_back_fires_its_restock_alert(api):
    api.call("POST", "/alerts", {"symbol": "AAPL", "condition": "in_stock"})
    assert feed(api, "-", input="symbol,price,Availability\nAAPL,,Sold out\n").returncode == 0
    assert api.symbol()["in_stock"] is False
    assert feed(api, "-", input='{"symbol": "AAPL", "in_stock": true}').returncode == 0
    assert (api.symbol()["in_stock"], api.fired_prices()) == (True, [None])


def test_postings_are_told_from_prices(api):
    api.email()
    alert = api.job_alert("python")
    assert feed(api, CHECKOUT / "examples/postings.jsonl").returncode == 0
    assert (known := api.matches(alert))
    assert feed(api, "-", input=json.dumps(job("new", expires_at="2099-01-01"))).returncode == 0
    assert api.matches(alert) == [*known, "new"]


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ({"TOCSIN_TOKEN": "wrong"}, "answered 401: The token is not valid here."),
        ({"TOCSIN_PUBLIC_URL": "http://127.0.0.1:1"}, "can't be reached"),
        ({"TOCSIN_TICK_STREAM": "ticks"}, "Kinesis is unavailable"),
    ],
)
def test_a_failure_is_explained_with_what_was_not_sent(api, more, told):
    result = feed(api, "-", "--timeout", "0", input="symbol,price\nA,1\n", env=api.env | more)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert told in result.stderr
    assert "not known to have arrived: 1." in result.stderr
