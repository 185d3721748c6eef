"""`tocsin replay` of a real day's trades, from the start of its process to the end."""

import csv
import gzip
import json
import time
from decimal import Decimal
from functools import partial

from benchmarks.ingest.sides import Side, compared, in_turns
from benchmarks.report import Figure, progress
from tests.releases.history import CHECKOUT

SPY_DAY = CHECKOUT.parent / "shared" / "data" / "ticks" / "spy-2013-10-07.csv.gz"
ALERTS = 400


def replay(here: Side, release: Side, rounds: int) -> list[Figure]:
    if not SPY_DAY.exists():
        progress(f"Leaving out `replay`, since there is no {SPY_DAY}")
        return []
    with gzip.open(SPY_DAY, "rt") as file:
        prices = [Decimal(trade["price"]) for trade in csv.DictReader(file)]
    alerts, opening = here.folder / "spy-alerts.jsonl", here.folder / "spy-opening.csv"
    alerts.write_text(_alerts(min(prices), max(prices)))
    with gzip.open(SPY_DAY, "rt") as file:
        opening.write_text("".join(file.readlines(10_000)))

    outputs: dict[str, str] = {}

    def turn(side: Side, path: str) -> float:
        started = time.perf_counter()
        output = side.tocsin("replay", path, "--alerts", alerts, "--output", "csv")
        seconds = time.perf_counter() - started
        if outputs.setdefault(path, output) != output:
            raise AssertionError("The two versions' fires differ, so the speed means nothing")
        return seconds

    # A few trades are enough to warm up, which is to compile the modules and read them from disk.
    paths = [str(opening), *[str(SPY_DAY)] * rounds]
    ours, theirs = in_turns([partial(turn, here), partial(turn, release)], iter(paths))
    if outputs[str(SPY_DAY)].count("\n") < ALERTS:
        raise AssertionError("Too few alerts fired for the speed to mean anything")
    label = "tocsin replay of the SPY day, with start-up"
    return compared("replay", label, len(prices) / ours, len(prices) / theirs, 4)


def _alerts(low: Decimal, high: Decimal) -> str:
    """Spread evenly over the day's range. Half are recurring."""
    return "\n".join(
        json.dumps(
            {
                "id": str(number),
                "symbol": "SPY",
                "condition": "above" if number % 2 else "below",
                "target_price": str(round(low + (high - low) * number / ALERTS, 2)),
                **({"type": "recurring", "cooldown_sec": 60} if number % 4 < 2 else {}),
            }
        )
        for number in range(ALERTS)
    )
