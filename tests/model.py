"""The firing rules, one tick at a time, as plainly as they can be written.

It imports nothing from Tocsin. Prices are decimals, and times are microseconds.
"""

from dataclasses import dataclass, field
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction

SECOND = 1_000_000
HOUR = 3600 * SECOND


def price_of(text):
    return Context(prec=15, rounding=ROUND_HALF_EVEN).create_decimal(str(text))


@dataclass
class Symbol:
    price: Decimal | None = None
    clock: int | None = None
    seq: int | None = None
    currency: str | None = None
    allow_non_positive: bool = False


@dataclass
class Alert:
    symbol: str
    condition: str
    target_price: str
    type: str = "one_shot"
    cooldown_sec: int | None = None
    retrace_pct: str | None = None
    fire_if_met: bool = False

    state: str = "waiting"  # or ready, cooling, paused, fired
    cooling_since: int | None = None
    fires: list = field(default_factory=list)  # of (price, time)

    def settle_defaults(self):
        if self.type == "recurring" and self.cooldown_sec is None and self.retrace_pct is None:
            self.cooldown_sec = 900
        self.target = price_of(self.target_price)

    def rule(self):
        retrace = self.retrace_pct and price_of(self.retrace_pct)
        return self.symbol, self.condition, self.target, self.type, self.cooldown_sec, retrace

    def is_met(self, price):
        return price >= self.target if self.condition == "above" else price <= self.target

    def has_retraced(self, price):
        price, target, percent = map(Fraction, (price, self.target, self.retrace_pct))
        back = target - price if self.condition == "above" else price - target
        return back >= abs(target) * percent / 100

    @property
    def status(self):
        return {"ready": "armed", "waiting": "armed", "cooling": "cooldown"}.get(
            self.state, self.state
        )

    def start(self, symbol):
        self.state = "ready" if self.fire_if_met else "waiting"
        if symbol.price is not None:
            self.see(symbol.price, symbol.clock, symbol.clock)

    def tick(self, price_before, price, time, clock):
        if (
            self.state == "cooling"
            and self.cooldown_sec is not None
            and clock >= self.cooling_since + self.cooldown_sec * SECOND
        ):
            self.state = "waiting" if self.is_met(price_before) else "ready"
        self.see(price, time, clock)

    def see(self, price, time, clock):
        if self.state == "ready" and self.is_met(price):
            self.fires.append((price, time))
            self.state = "cooling" if self.type == "recurring" else "fired"
            self.cooling_since = clock
        elif self.state == "waiting" and not self.is_met(price):  # noqa: SIM114
            self.state = "ready"
        elif self.state == "cooling" and self.retrace_pct and self.has_retraced(price):
            self.state = "ready"


class Model:
    def __init__(self):
        self.symbols = {}
        self.alerts = {}

    def symbol(self, name):
        return self.symbols.setdefault(name, Symbol())

    def create(self, alert_id, **fields):
        alert = self.alerts[alert_id] = Alert(**fields)
        alert.settle_defaults()
        alert.start(self.symbol(alert.symbol))

    def edit(self, alert_id, status=None, **fields):
        alert = self.alerts[alert_id]
        rule_before = alert.rule()
        vars(alert).update(fields)
        alert.settle_defaults()
        if status == "paused" or (status is None and alert.state == "paused"):
            alert.state = "paused"
        elif alert.rule() != rule_before or (
            status == "armed" and alert.state in ("paused", "fired")
        ):
            alert.start(self.symbol(alert.symbol))

    def delete(self, alert_id):
        self.alerts[alert_id].state = "deleted"

    def tick(self, name, price, time, seq=None, currency=None, now=None):
        """Returns why the tick didn't count, or None."""
        symbol, price = self.symbol(name), price_of(price)
        if reason := self._rejection(symbol, price, time, currency, now) or _drop(
            symbol, time, seq
        ):
            return reason
        price_before, symbol.price = symbol.price, price
        symbol.clock = time if symbol.clock is None else max(symbol.clock, time)
        symbol.seq = symbol.seq if seq is None else seq
        for alert in self.alerts.values():
            if alert.symbol == name:
                alert.tick(price_before, price, time, symbol.clock)
        return None

    def _rejection(self, symbol, price, time, currency, now):
        if now is not None and time > now + 60 * SECOND:
            return "future_time"
        if price <= 0 and not symbol.allow_non_positive:
            return "non_positive_price"
        symbol.currency = symbol.currency or currency
        return "currency_mismatch" if currency not in (None, symbol.currency) else None


def _drop(symbol, time, seq):
    if symbol.clock is None:
        return None
    if seq is None and time < symbol.clock:
        return "out_of_order"
    if seq is not None and symbol.seq is not None and seq <= symbol.seq:
        return None if time > symbol.clock + HOUR else "duplicate"
    return "too_old" if time < symbol.clock - HOUR else None
