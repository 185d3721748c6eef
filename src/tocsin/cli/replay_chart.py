"""The chart of a backtest: a panel for each symbol that has alerts, adjusted for splits."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import tzinfo
from fractions import Fraction
from math import prod
from pathlib import Path

import numpy as np

from tocsin.charts import Chart, FireMarker, Point, Target, Thinner, draw_file
from tocsin.charts.axes import price_label
from tocsin.errors import Invalid
from tocsin.prices.backtest.engine import Outcome
from tocsin.prices.backtest.plan import Plan
from tocsin.prices.kernel.batch import Floats, Ints, TickBatch
from tocsin.prices.rules.numbers import divided

MAX_PANELS = 12


class Plotter:
    def __init__(self, plan: Plan, priced: Collection[str]) -> None:
        """The symbols with the most alerts get the panels."""
        counts = Counter(symbol for symbol, _ in plan.alerts if symbol in priced)
        self._panels = {name: _Panel(name, plan) for name, _ in counts.most_common(MAX_PANELS)}
        self.left_out = len(counts) - len(self._panels)

    def add(self, batch: TickBatch) -> None:
        """Takes ticks that counted."""
        for name, panel in self._panels.items():
            rows = batch.rows_of(name.__eq__) & np.isfinite(batch.price)
            panel.add(batch.time[rows], batch.price[rows])

    def write(self, path: Path, outcome: Outcome, zone: tzinfo) -> None:
        charts = [panel.chart(outcome, zone) for panel in self._panels.values()]
        try:
            path.write_text(draw_file(charts or [Chart("No alert has prices", [])]), "utf-8")
        except OSError as error:
            cause = f"It can't be written: {error.strerror}."
            raise Invalid("invalid_file", cause, str(path)) from None


class _Panel:
    """One symbol's prices, by era. An era lies between two splits, and they count from 0."""

    def __init__(self, symbol: str, plan: Plan) -> None:
        self._symbol = symbol
        self._splits = plan.splits.get(symbol, ())
        self._split_times = [split.effective_at for split in self._splits]
        self._eras: defaultdict[int, Thinner] = defaultdict(Thinner)

    def add(self, times: Ints, prices: Floats) -> None:
        eras = np.searchsorted(np.array(self._split_times, np.int64), times, side="right")
        for era in np.unique(eras).tolist():
            self._eras[era].add(times[eras == era], prices[eras == era])

    def chart(self, outcome: Outcome, zone: tzinfo) -> Chart:
        ratios = [split.ratio for split in self._splits if split not in outcome.unreached]

        def adjusted(price: float, era: int) -> float:
            return divided(price, prod(ratios[era:], start=Fraction(1)))

        points = [
            Point(point.time, *(adjusted(price, era) for price in point[1:]))
            for era, prices in self._eras.items()
            for point in prices.points()
        ]
        alerts = (alert for alert in outcome.alerts if alert.symbol.symbol == self._symbol)
        targets = [
            Target(price, alert.rule.spec.describe(alert.condition_values, price_label))
            for alert in alerts
            if (price := alert.rule.target_price) is not None
        ]
        marks = [
            FireMarker(
                fire.fired_at,
                adjusted(fire.crossed_price, self._era(fire.fired_at)),
                outcome.given_ids[fire.alert_id],
            )
            for fire in outcome.fires
            if fire.symbol == self._symbol and fire.crossed_price is not None
        ]
        title = f"{self._symbol}, adjusted for splits" if ratios else self._symbol
        return Chart(title, points, targets, marks, zone)

    def _era(self, time: int) -> int:
        return bisect_right(self._split_times, time)
