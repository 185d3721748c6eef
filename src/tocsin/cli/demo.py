"""What `tocsin serve --demo` adds: simulated prices and jobs, alerts, and a line for each fire."""

import json
import math
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import click

from tocsin import loops
from tocsin.cli import demo_jobs
from tocsin.delivery.channels import NewChannel
from tocsin.delivery.records import Kind
from tocsin.loops import Role
from tocsin.prices.numbers import format_price
from tocsin.prices.records import Fire
from tocsin.prices.schemas import NewAlertSchema
from tocsin.text import printable
from tocsin.times import format_time
from tocsin.web.tokens import Scope, issue_token
from tocsin.wiring import Services, secret_key

_USER = "demo"


class _Wave(NamedTuple):
    """A price that swings about its middle, so that a target near it is soon crossed."""

    symbol: str
    asset_type: str
    middle: float
    swing: float
    period_sec: float

    def tick(self, elapsed_sec: float) -> dict[str, str]:
        offset = math.sin(math.tau * elapsed_sec / self.period_sec) + random.uniform(-0.1, 0.1)
        price = f"{self.middle + self.swing * offset:.2f}"
        return {
            "symbol": self.symbol,
            "price": price,
            "currency": "USD",
            "asset_type": self.asset_type,
        }


_WAVES = [
    _Wave("AAPL", "stock", 249.5, 1.5, 20),
    _Wave("BTC/USD", "stock", 100_000, 400, 45),
    _Wave("shop:headphones", "product", 199, 25, 60),
]
_SAMPLES: list[dict[str, object]] = [
    {"symbol": "AAPL", "condition": "above", "target_price": "250", "note": "one-shot"},
    {"symbol": "shop:headphones", "condition": "below", "target_price": "185", "note": "on sale"},
    {
        "symbol": "BTC/USD",
        "condition": "above",
        "target_price": "100250",
        "type": "recurring",
        "cooldown_sec": 30,
        "note": "recurring",
    },
]
_TO_TRY = {"symbol": "AAPL", "condition": "below", "target_price": 249, "note": "mine"}

_GREETING = """\
Tocsin is listening on {address}
This demo simulates {symbols}, and keeps nothing. Ctrl-C stops it.

Make an alert of your own, in another terminal:

export TOKEN={token}
curl {address}/api/v1/alerts -H "Authorization: Bearer $TOKEN" -d '{alert}'

Fires appear here as they happen, and as mail in {maildir}
A digest of jobs is on its way there too. See why each matched:

curl {address}/api/v1/job-alerts/{job_alert_id}/matches -H "Authorization: Bearer $TOKEN"
"""


@contextmanager
def run_demo(services: Services, address: str) -> Iterator[None]:
    started = time.monotonic()

    def send_prices() -> bool:
        services.intake.take_json([wave.tick(time.monotonic() - started) for wave in _WAVES])
        return False

    send_prices()
    services.channels.add(_USER, NewChannel(Kind.EMAIL, "demo@example.com", verified=True))
    for number, sample in enumerate(_SAMPLES):
        services.alerts.create(_USER, NewAlertSchema().load(sample), f"sample-{number}")
    job_alert_id = demo_jobs.begin(services.jobs, _USER)
    click.echo(
        _GREETING.format(
            address=address,
            symbols=", ".join(wave.symbol for wave in _WAVES),
            token=issue_token(secret_key(services.settings), _USER, [Scope.ADMIN]),
            alert=json.dumps(_TO_TRY),
            job_alert_id=job_alert_id,
            maildir=services.settings.maildir / "new",
        )
    )
    services.ledger.listeners.append(_show)
    post_job = partial(demo_jobs.post_one, services.jobs)
    with loops.running([Role("demo feed", send_prices, 0.5), Role("demo jobs", post_job, 60)]):
        yield


def _show(fires: Sequence[Fire]) -> None:
    for fire in fires:
        click.echo(
            f"{format_time(fire.fired_at)[11:19]}Z  {click.style('fired', bold=True)}  "
            f"{fire.symbol} is {format_price(fire.crossed_price)}, {fire.condition} "
            f"{format_price(fire.target_price)}{f'  ({printable(fire.note)})' if fire.note else ''}"
        )
