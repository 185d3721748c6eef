"""A version of Tocsin on Redis and PostgreSQL servers of its own, with the market's alerts."""

import json
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, count
from typing import Any

import psycopg2
import urllib3

from benchmarks.ingest.events import event_of
from benchmarks.ingest.sides import Driver, Side
from benchmarks.ticks.loading import pages
from benchmarks.ticks.workload import OPENING_TIME, Workload
from tests import servers
from tocsin.prices.kernel import frames
from tocsin.web.routes.ticks import MAX_TICKS

_ALERTS_PER_USER = 50


class Installation:
    """No background role runs while it is timed, so that an idle side takes no CPU."""

    def __init__(self, side: Side, driver: Driver, address: str, workload: Workload) -> None:
        self._side, self._driver, self._address, self._workload = side, driver, address, workload
        self._pool = urllib3.PoolManager(retries=False, timeout=60)
        token = side.tocsin("token", "feed", "--scope", "ingest").strip()
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._sequence_numbers = count(10**55)
        self._lines_read = 0

    def fill(self) -> None:
        """Gives every symbol its opening price, and then imports the alerts, all one-shot."""
        book, names = self._workload.book, self._workload.names
        rows = zip(book.symbol.tolist(), book.is_above.tolist(), book.target.tolist(), strict=True)
        lines = ["id,user_id,symbol,condition,target_price,note"]
        for row, (symbol, is_above, target) in enumerate(rows):
            user, condition = f"user{row // _ALERTS_PER_USER}", "above" if is_above else "below"
            lines.append(f"{row},{user},{names[symbol]},{condition},{target},{row}")
        file = self._side.folder / "alerts.csv"
        file.write_text("\n".join(lines))

        with self._side.running("workers", "rebuilder", "recorder", "relay"):
            servers.wait_until(self._is_ready, f"the index of {self._side.name}", pause_sec=0.2)
            opening = [[frames.encode(ticks)] for ticks in self._workload.opening_ticks()]
            self.handle(opening, len(names))
            self._introduce_to_the_api()
            self._side.tocsin("alerts", "import", file)
            servers.wait_until(lambda: not self._ask("SELECT 1 FROM outbox LIMIT 1"), "the alerts")

    def handle(self, shards: Sequence[Sequence[bytes]], ticks: int) -> float:
        """Gives the Lambda handler an event for each shard's records. Returns its seconds."""
        events = [event_of(*shard, self._sequence_numbers) for shard in enumerate(shards)]
        seconds, replies = self._driver("handle", events)
        if any(reply["batchItemFailures"] for reply in replies) or self._accepted() != ticks:
            raise AssertionError(f"The handler of {self._side.name} didn't accept every tick")
        return seconds

    def post(self, bodies: Sequence[bytes], ticks: int) -> float:
        """One request after another, since they hold the same symbols. Returns their seconds."""
        url, started = f"{self._address}/api/v1/ticks", time.perf_counter()
        replies = [self._pool.request("POST", url, body=b, headers=self._headers) for b in bodies]
        seconds = time.perf_counter() - started
        if sum(reply.json().get("accepted", 0) for reply in replies) != ticks:
            said = replies[-1].data[:500].decode()
            raise AssertionError(f"The API of {self._side.name} didn't accept every tick: {said}")
        return seconds

    def check_fires(self, batches: int) -> None:
        """Has the fires recorded, and checks that they are those of that many batches."""
        expected = sorted(chain(*self._workload.fires[:batches]))

        def recorded() -> list[int]:
            return sorted(int(note) for (note,) in self._ask("SELECT note FROM fires"))

        with self._side.running("workers", "recorder"):
            servers.wait_until(lambda: len(recorded()) >= len(expected), "the fires", pause_sec=0.2)
        if recorded() != expected:
            raise AssertionError(f"The wrong alerts fired on {self._side.name}")

    def _introduce_to_the_api(self) -> None:
        """A process that has been running knows the symbols, as the handler now does."""
        pairs = zip(self._workload.names, self._workload.opening.tolist(), strict=True)
        ticks = [{"symbol": name, "price": price, "ts": OPENING_TIME} for name, price in pairs]
        bodies = [json.dumps(page).encode() for page in pages(ticks, MAX_TICKS)]
        self.post(bodies, len(ticks))

    def _is_ready(self) -> bool:
        try:
            return self._pool.request("GET", f"{self._address}/readyz").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def _accepted(self) -> int:
        """How many ticks the handler has logged as accepted, since this was last called."""
        lines = self._side.log.read_text().splitlines()
        new, self._lines_read = lines[self._lines_read :], len(lines)
        return sum(json.loads(line).get("accepted", 0) for line in new if line.startswith("{"))

    def _ask(self, query: str) -> list[Any]:
        with closing(psycopg2.connect(self._side.environment["TOCSIN_DATABASE_URL"])) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return list(cursor)


@contextmanager
def open_installation(side: Side, workload: Workload) -> Iterator[Installation]:
    with ExitStack() as stack:
        side = side.given(
            TOCSIN_DATABASE_URL=stack.enter_context(servers.postgresql_server()) + "postgres",
            TOCSIN_REDIS_URL=stack.enter_context(servers.redis_server()),
            TOCSIN_SECRET_KEY=secrets.token_hex(32),
        )
        side.tocsin("migrate")
        bind = f"{servers.HOST}:{servers.free_port()}"
        options = ["--config", "api/gunicorn.conf.py", "--bind", bind, "--workers", 1]
        stack.enter_context(side.running("gunicorn", *options))
        driver = stack.enter_context(side.driven())
        installation = Installation(side, driver, f"http://{bind}", workload)
        installation.fill()
        yield installation
