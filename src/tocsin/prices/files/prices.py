"""Reads a price file: once to learn its symbols and its notation, and again for its ticks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path

from tocsin.errors import Invalid
from tocsin.files.notation import NumberColumn, TimeColumn
from tocsin.files.table import Row, Table, Watch, json_row, spellings, with_columns
from tocsin.prices.numbers import parse_price
from tocsin.prices.ticks import Tick, read_tick
from tocsin.text import is_name

_COLUMNS = spellings(
    *("symbol", "price", "ts", "seq", "currency", "asset_type", "in_stock"),
    *("date", "time", "high", "low"),
    ticker="symbol",
    timestamp="ts",
    datetime="ts",
)
_SOLD_OUT = frozenset({"false", "no", "n", "0"})


@dataclass(frozen=True)
class Hints:
    """What a file may not say for itself."""

    symbol: str | None = None
    zone: tzinfo = UTC
    decimal: str | None = None
    date_order: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


class _Notation:
    """How some rows write their ticks. It observes them all, settles, and can then read each."""

    def __init__(self, hints: Hints) -> None:
        self._symbol = hints.symbol
        self._prices = NumberColumn(hints.decimal)
        self._times = TimeColumn(hints.date_order, zone=hints.zone)
        self.is_timed = False

    def tidied(self, row: Row) -> Row:
        if self._symbol is not None:
            row.setdefault("symbol", self._symbol)
        if "ts" not in row and (parts := [row[c] for c in ("date", "time") if c in row]):
            row["ts"] = parts[0] if len(parts) == 1 else f"{parts[0]} {parts[1]}"
        if isinstance(row.get("asset_type"), str):
            row["asset_type"] = row["asset_type"].lower()
        return row

    def observe(self, row: Row, line: int) -> None:
        if "high" in row and "low" in row:
            raise Invalid("invalid_file", "It holds bars, and Tocsin reads one price a row.")
        self._prices.observe(row.get("price"), line)
        self._times.observe(row.get("ts"), line)
        self.is_timed = self.is_timed or "ts" in row

    def settle(self, separator: str | None) -> None:
        self._prices.settle(separator)
        self._times.settle()

    def read(self, row: Row, arrived_at: int) -> Tick | str:
        """The tick, or the reason why the row has no usable price."""
        row["price"] = self._prices.plain(row.get("price"))
        if reason := _reason_to_skip(row):
            return reason
        if "symbol" not in row:
            raise Invalid("invalid_symbol", "The row has no symbol. Give --symbol.")
        if "ts" in row:
            row["ts"] = self._times.plain(row["ts"])
        elif self.is_timed:
            # Timed now, it would make every later row look stale.
            raise Invalid("invalid_time", "The row has no time, though others have.")
        return read_tick(row, arrived_at)


class PriceFile:
    def __init__(self, path: Path, label: str, hints: Hints, watch: Watch | None = None) -> None:
        self._table = Table(path, label, ["price"], _COLUMNS, columns=hints.columns)
        self._notation = _Notation(hints)
        self.symbols: dict[str, None] = {}  # in order of appearance
        self.skipped: Counter[str] = Counter()
        self._survey(watch)
        self.is_timed = self._notation.is_timed

    def ticks(self, arrived_at: int, watch: Watch | None = None) -> Iterator[Tick]:
        """Rows with no usable price are counted in `skipped`. Any other fault is an error."""
        course = _Course()
        self.skipped.clear()
        for line, row in self._table.rows(watch):
            try:
                tick = self._notation.read(self._notation.tidied(row), arrived_at)
            except Invalid as error:
                raise self._table.fault(error, line) from None
            if isinstance(tick, str):
                self.skipped[tick] += 1
            else:
                course.add(tick)
                yield tick
        if course.runs_backwards:
            raise self._table.fault("Its rows run from newest to oldest. Sort them oldest first.")
        if not course.ticks and self.skipped:
            raise self._table.fault("No row has a usable price.")

    def _survey(self, watch: Watch | None) -> None:
        for line, row in self._table.rows(watch):
            try:
                self._notation.observe(self._notation.tidied(row), line)
            except Invalid as error:
                raise self._table.fault(error, line) from None
            if is_name(row.get("symbol")):
                self.symbols[row["symbol"]] = None
        try:
            self._notation.settle(self._table.separator)
        except Invalid as error:
            raise self._table.fault(error) from None


def lone_tick(text: bytes, line: int, hints: Hints, arrived_at: int) -> Tick | str:
    """Reads a line of JSON by itself, for a pipe whose other lines are yet to come."""
    notation = _Notation(hints)
    row = notation.tidied(json_row(text, with_columns(_COLUMNS, hints.columns)))
    notation.observe(row, line)
    notation.settle(None)
    return notation.read(row, arrived_at)


def _reason_to_skip(row: Row) -> str | None:
    if str(row.get("in_stock")).lower() in _SOLD_OUT:
        return "out_of_stock"
    try:
        parse_price(row["price"])
    except Invalid as error:
        return error.code
    return None


class _Course:
    """Notices a file that is sorted the wrong way, of which nearly all would be dropped."""

    def __init__(self) -> None:
        self.ticks = self._forwards = self._backwards = 0
        self._latest: dict[str, int] = {}

    def add(self, tick: Tick) -> None:
        before = self._latest.get(tick.symbol, tick.time)
        self._latest[tick.symbol] = tick.time
        self.ticks += 1
        self._forwards += tick.time > before
        self._backwards += tick.time < before

    @property
    def runs_backwards(self) -> bool:
        return self._backwards > 2 * self._forwards
