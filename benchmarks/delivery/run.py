"""Takes the figures. The API and the workers run as deployed, in processes of their own."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from benchmarks.delivery import baseline
from benchmarks.delivery.rig import DEAD_SYMBOLS, HIGH, LOW, SYMBOLS, Arrival, Rig, open_rig
from benchmarks.report import Figure, progress
from tocsin import times
from tocsin.times import SECOND

FIRES_PER_SEC = 50
_DEAD_EVERY = 5  # so a dead webhook gets ten fires a second
_ROUNDS = 3
_BASELINE_SHARE = 10


def run(quick: bool) -> list[Figure]:
    seconds, backlog = (20, 10_000) if quick else (60, 30_000)
    progress(f"Making {len(SYMBOLS):,} users")
    with open_rig() as rig:
        progress(f"Draining backlogs of {backlog:,}")
        # They take turns, so that a machine whose speed drifts slows both alike.
        rounds = [_drain_both(rig, backlog) for _ in range(_ROUNDS)]
        tocsin, one_by_one = (1 / np.mean(1 / np.array(rounds), axis=0)).tolist()

        progress(f"Sending {FIRES_PER_SEC} fires a second")
        with rig.api(), rig.running("workers"):
            _latencies_ms(rig, 2)  # until the workers have started
            usual = _latencies_ms(rig, seconds)
            beside_dead = _latencies_ms(rig, seconds, with_dead=True)

    p50, p99, p99_dead = (*np.percentile(usual, [50, 99]), np.percentile(beside_dead, 99))
    return [
        Figure("p50", "Tick to webhook, median", float(p50), "ms"),
        Figure("p99", "Tick to webhook, p99", float(p99), "ms", at_most=500),
        Figure("p99_dead", "The same, beside a dead webhook", float(p99_dead), "ms", at_most=500),
        Figure("tocsin", "Backlog, Tocsin", tocsin, "sent/s"),
        Figure("task_each", "Backlog, one RQ task for each message", one_by_one, "sent/s"),
        Figure("vs_task_each", "Tocsin against that", tocsin / one_by_one, "x", at_least=15),
    ]


def _crossing(symbol: str, moment: int) -> list[dict[str, Any]]:
    return [{"symbol": symbol, "price": price, "ts": moment} for price in (LOW, HIGH)]


def _drain_both(rig: Rig, backlog: int) -> tuple[float, float]:
    for _ in range(backlog // len(SYMBOLS)):
        rig.services.intake.take_json([t for s in SYMBOLS for t in _crossing(s, times.now())])
    with rig.running("workers"):
        arrivals = rig.arrivals(backlog)

    fires = [fire for _, fire in arrivals[: backlog // _BASELINE_SHARE]]
    url = str(rig.services.settings.redis_url)
    baseline.enqueue(url, ((rig.hook_of(f["user_id"]), f["fire_id"], _body(f)) for f in fires))
    with rig.running(baseline.__name__, url):
        return _rate(arrivals), _rate(rig.arrivals(len(fires)))


def _body(fire: dict[str, Any]) -> str:
    return json.dumps({"type": "alert.fired", "timestamp": fire["fired_at"], "data": fire})


def _rate(arrivals: list[Arrival]) -> float:
    return (len(arrivals) - 1) * SECOND / (arrivals[-1][0] - arrivals[0][0])


def _latencies_ms(rig: Rig, seconds: int, *, with_dead: bool = False) -> list[float]:
    """Each tick is timed when it was due to be sent, so a stall can't hide behind its sender."""
    start, count, requests = times.now(), seconds * FIRES_PER_SEC, []
    with ThreadPoolExecutor(32) as pool:
        for number in range(count):
            due = start + number * SECOND // FIRES_PER_SEC
            ticks = _crossing(SYMBOLS[number % len(SYMBOLS)], due)
            if with_dead and number % _DEAD_EVERY == 0:
                ticks += _crossing(DEAD_SYMBOLS[number // _DEAD_EVERY % len(DEAD_SYMBOLS)], due)
            time.sleep(max(due - times.now(), 0) / SECOND)
            requests.append(pool.submit(rig.send, ticks))
    for request in requests:
        request.result()
    return [(at - times.parse_time(fire["fired_at"])) / 1000 for at, fire in rig.arrivals(count)]
