"""What the firing rules make of everything that was sent."""

from collections import Counter, defaultdict
from decimal import Decimal
from importlib import import_module
from typing import Any

from benchmarks.chaos.market import Rule

_model: Any = import_module("tests.model")  # by name, since it has no annotations to check

Crossing = tuple[int, Decimal, int]  # the alert, the price and the time


class Expectation:
    def __init__(self) -> None:
        # One for each symbol, since a model looks at all of its alerts on every tick.
        self._models: defaultdict[str, Any] = defaultdict(_model.Model)

    def create(self, alert_id: int, symbol: str, rule: Rule) -> None:
        self._models[symbol].create(alert_id, symbol=symbol, **rule)

    def tick(self, symbol: str, price: str, moment: int, seq: int | None) -> None:
        self._models[symbol].tick(symbol, price, moment, seq)

    def alerts(self) -> dict[int, Any]:
        return {n: alert for model in self._models.values() for n, alert in model.alerts.items()}

    def fire_count(self) -> int:
        return sum(len(alert.fires) for alert in self.alerts().values())

    def crossings(self) -> Counter[Crossing]:
        """One may come twice, where a symbol has several prices at one instant."""
        alerts = self.alerts().items()
        return Counter((n, price, at) for n, alert in alerts for price, at in alert.fires)
