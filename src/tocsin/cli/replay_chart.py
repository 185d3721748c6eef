"""The chart of a replay: a panel for each symbol that has alerts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from math import isfinite
from pathlib import Path
from typing import Any

from tocsin.charts import Chart, Mark, Target, Thinner, draw_file
from tocsin.errors import Invalid
from tocsin.prices.batch import TickBatch
from tocsin.prices.files.alerts import ListedAlert
from tocsin.prices.intake import Intake, Report
from tocsin.prices.numbers import format_price
from tocsin.prices.records import Fire
from tocsin.prices.ticks import Tick

MAX_PANELS = 12


class Plotter:
    """Stands between a replay and its intake, so that it draws only the ticks that counted."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._batch: list[Tick] = []
        self._targets: dict[str, list[Target]] = {}
        self._prices: dict[str, Thinner] = {}
        self.left_out = 0  # symbols

    def choose(
        self, alerts: Iterable[ListedAlert], priced: Collection[str], default: str | None
    ) -> None:
        """The symbols with the most alerts get the panels."""
        by_case = {symbol.casefold(): symbol for symbol in priced}
        by_symbol = defaultdict(list)
        for alert in alerts:
            name = alert.symbol or default or next(iter(priced), "")
            if symbol := name if name in priced else by_case.get(name.casefold()):
                by_symbol[symbol].append(alert.fields)
        for symbol in sorted(by_symbol, key=lambda s: -len(by_symbol[s]))[:MAX_PANELS]:
            self._prices[symbol] = Thinner()
            self._targets[symbol] = [_target(f) for f in by_symbol[symbol] if "target_price" in f]
        self.left_out = len(by_symbol) - len(self._prices)

    def passing(self, ticks: Iterable[Tick]) -> Iterator[Tick]:
        for tick in ticks:
            self._batch.append(tick)
            yield tick

    def take(self, batch: TickBatch, patience_sec: float) -> Report:
        report = self._intake.take(batch, patience_sec)
        for index, tick in enumerate(self._batch):
            if index not in report.reasons and tick.symbol in self._prices and isfinite(tick.price):
                self._prices[tick.symbol].add(tick.time, tick.price)
        self._batch.clear()
        return report

    def write(
        self, path: Path, fires: Sequence[Fire], ids: Mapping[int, str], zone: tzinfo
    ) -> None:
        charts = [
            Chart(
                symbol,
                prices.points(),
                self._targets[symbol],
                [
                    Mark(fire.fired_at, fire.crossed_price, ids[fire.alert_id])
                    for fire in fires
                    if fire.symbol == symbol and fire.crossed_price is not None
                ],
                zone,
            )
            for symbol, prices in self._prices.items()
        ]
        try:
            path.write_text(draw_file(charts or [Chart("No alert has prices", [])]), "utf-8")
        except OSError as error:
            cause = f"It can't be written: {error.strerror}."
            raise Invalid("invalid_file", cause, str(path)) from None


def _target(fields: Mapping[str, Any]) -> Target:
    price = fields["target_price"]
    return Target(price, f"{fields['condition']} {format_price(price)}")
