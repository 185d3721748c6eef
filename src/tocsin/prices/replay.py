"""Runs a file's ticks past a set of alerts, in an engine of their own."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from operator import attrgetter

from tocsin.errors import Invalid
from tocsin.prices import lifecycle
from tocsin.prices.batch import TickBatch
from tocsin.prices.files.alerts import ListedAlert
from tocsin.prices.intake import Intake
from tocsin.prices.ledger import Ledger
from tocsin.prices.rebuilder import Rebuilder
from tocsin.prices.records import Alert, Fire, Symbol
from tocsin.prices.store import alerts as alert_store
from tocsin.prices.symbols import Symbols
from tocsin.prices.ticks import Tick
from tocsin.storage import owned, owners
from tocsin.storage.database import Database

_USER = "replay"


class Replay:
    """Needs a new store of one partition, which nothing else is using."""

    def __init__(
        self,
        database: Database,
        symbols: Symbols,
        intake: Intake,
        ledger: Ledger,
        rebuilder: Rebuilder,
    ) -> None:
        self._database = database
        self._symbols = symbols
        self._intake = intake
        self._rebuilder = rebuilder
        self._recorded: list[Fire] = []
        ledger.listeners.append(self._recorded.extend)
        self.given_ids: dict[int, str] = {}
        self.outcomes: Counter[str] = Counter()  # of ticks

    def load(
        self, listed: Sequence[ListedAlert], known: Collection[str], default: str | None
    ) -> set[str]:
        """Makes the alerts. Returns the symbols they name that are not among the `known`."""
        names = _symbols_named(listed, known, default)
        symbols = {s.symbol: s for s in self._symbols.register(dict.fromkeys(names))}
        with self._database.write() as tx:
            owner_id = owners.lock(tx, _USER, 0)
            alerts = [
                _placed(owned.id_for(owner_id, number), given, symbols[name])
                for number, (given, name) in enumerate(zip(listed, names, strict=True), 1)
            ]
            alert_store.insert(tx, *alerts)
        self.given_ids = {a.alert_id: given.id for a, given in zip(alerts, listed, strict=True)}
        self._rebuilder.rebuild(0)
        return set(names).difference(known)

    def run(self, ticks: Iterable[Tick], batch_size: int) -> Iterator[Fire]:
        remaining = iter(ticks)
        while batch := list(islice(remaining, batch_size)):
            report = self._intake.take(TickBatch.of(batch), patience_sec=inf)
            self.outcomes["accepted"] += report.accepted
            self.outcomes.update(report.reasons.values())
            yield from sorted(self._recorded, key=attrgetter("fired_at", "alert_id", "epoch"))
            self._recorded.clear()


def _symbols_named(
    listed: Sequence[ListedAlert], known: Collection[str], default: str | None
) -> list[str]:
    by_case = defaultdict(list)
    for symbol in known:
        by_case[symbol.casefold()].append(symbol)
    if default is None and len(known) == 1:
        (default,) = known

    names = []
    for alert in listed:
        name = alert.fields.get("symbol") or alert.fields.get("product_id") or default
        if name is None:
            cause = f"The prices have {len(known):,} symbols. Say which is meant with --symbol."
            raise Invalid("unknown_symbol", cause, alert.place)
        alike = [name] if name in known else by_case.get(name.casefold(), [name])
        if len(alike) > 1:
            raise Invalid("unknown_symbol", f"{name} could be {' or '.join(alike)}.", alert.place)
        names.append(alike[0])
    return names


def _placed(alert_id: int, given: ListedAlert, symbol: Symbol) -> Alert:
    """With its first phase stored, a rebuild loads it, and no outbox is needed."""
    try:
        alert = lifecycle.new_alert(alert_id, _USER, symbol, given.fields, 0)
    except Invalid as error:
        raise Invalid(error.code, str(error), given.place) from None
    return replace(alert, phase=alert.first_phase)
