"""Turns the rows of a price file into their ticks: one each, or up to four for a bar."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from itertools import compress
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from tocsin.errors import Invalid
from tocsin.files.chunks import Chunk, Row
from tocsin.files.header import Header, normalize_heading
from tocsin.files.notation import NumberColumn, unit_of
from tocsin.files.table import REMARK
from tocsin.files.units import PERCENT
from tocsin.prices.files.cells import Prices, prices_of
from tocsin.prices.files.columns import (
    BAR,
    NASDAQ_CLOSE,
    NEEDED,
    TIMES,
    chosen_fields,
    price_fields,
)
from tocsin.prices.files.exchanges import NOT_A_TRADE, trade_in
from tocsin.prices.files.moments import TimeReader
from tocsin.prices.kernel.batch import TickBatch
from tocsin.prices.kernel.reading import read_ticks
from tocsin.prices.kernel.ticks import MAX_SEQ
from tocsin.text import is_name

T = TypeVar("T")

_SUMMARY = "(grand |sub)?totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|highest|lowest"
_FOOTER = re.compile(rf"({_SUMMARY})\b|{REMARK.pattern}", re.IGNORECASE)
_NO_SYMBOL = "The row has no symbol. Give --symbol, or --column symbol=NAME."


@dataclass(frozen=True)
class Hints:
    """What the user says about a file, through options, where the file may be unclear."""

    symbol: str | None = None
    zone: tzinfo = UTC
    decimal: str | None = None
    date_order: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    one_series: bool = False  # whether a symbol's rows are of one thing, whatever else they say


def exchange_row(frame: Row) -> Row | None:
    found = trade_in(frame)
    return {found: True} if isinstance(found, str) else found


class BadRow(Exception):
    def __init__(self, line: int, error: Invalid) -> None:
        self.line, self.error = line, error


@dataclass(frozen=True)
class ReadRows:
    outcomes: Sequence[Prices | str]  # each row's prices, or the reason why it is skipped
    first_ticks: TickBatch  # one for each row that isn't


class RowReader:
    """Reads chunks as ticks. It observes each, settles how they are written, and then reads.

    A fault is raised as `BadRow`. It is the first fault of the first row that has one.
    """

    def __init__(self, hints: Hints, header: Header | None = None) -> None:
        self.symbol = hints.symbol  # for rows that have none
        self.times = TimeReader(hints.date_order, hints.zone)
        self.prices = NumberColumn(hints.decimal)
        self.is_timed = self.has_bars = False
        self.signs: set[str] = set()  # the currencies that only a price's own sign states
        self._header = header
        self._chosen = chosen_fields(hints.columns)
        self._fields = price_fields(header.names, self._chosen) if header else None
        self._price_columns = self._fields or (*BAR, *NEEDED)
        self._may_have_footer = header is not None and not set(TIMES).isdisjoint(header.names)
        self._units: dict[str | None, tuple[str, str, int]] = {}  # the first seen, by symbol

    def fields(self, row: Row) -> tuple[str, ...]:
        return self._fields or price_fields(row, self._chosen)

    def non_prices(self, chunk: Chunk) -> dict[int, str]:
        """The rows that are not about a price at all: what each is, by its place."""
        if self._may_have_footer:
            labels = chunk.first_cells()
            suspects = set(filter(_FOOTER.match, set(labels)))
            places = compress(range(len(chunk)), map(suspects.__contains__, labels))
            return {place: "footer" for place in places if _has_no_time(chunk.row(place))}
        marks = chunk.column(NOT_A_TRADE) if self._header is None else ()
        return {place: NOT_A_TRADE for place, mark in enumerate(marks) if mark is True}

    def observe(self, chunk: Chunk) -> None:
        """Takes only rows that are about prices."""
        has_units = False
        for row, line in chunk.distinct_rows(self._price_columns):
            self.has_bars |= len(fields := self.fields(row)) > 1
            for value in map(row.get, fields):
                self.prices.observe(value, line)
                has_units |= unit_of(value) is not None
        if has_units:
            for row, line in chunk.distinct_rows(("symbol", "currency", *self._price_columns)):
                self._check_units(row, line)
        self.times.observe(chunk)
        self.is_timed = self.is_timed or any(
            chunk.column(n).count(None) < len(chunk) for n in TIMES
        )

    def _check_units(self, row: Row, line: int) -> None:
        symbol = row["symbol"] if is_name(row.get("symbol")) else self.symbol
        for value in map(row.get, self.fields(row)):
            if (unit := unit_of(value)) is None or unit == PERCENT:
                continue
            first, text, first_line = self._units.setdefault(symbol, (unit, str(value), line))
            if "currency" in row:  # which the engine checks
                continue
            self.signs.add(unit)
            if unit != first:
                cause = f"{value!r} is in another currency than {text!r} on line {first_line}."
                advice = "Give each currency a symbol of its own."
                raise BadRow(line, Invalid("currency_mismatch", f"{cause} {advice}"))

    def settle(self) -> None:
        header = self._header
        self.prices.settle(header.separator if header else None)
        is_nasdaqs = header is not None and NASDAQ_CLOSE in map(normalize_heading, header.headings)
        self.times.settle("mdy" if is_nasdaqs else None)

    def symbols(self, chunk: Chunk) -> list[Any]:
        return [self.symbol if cell is None else cell for cell in chunk.column("symbol")]

    def read(
        self,
        chunk: Chunk,
        non_prices: Mapping[int, str],
        times: Sequence[int | None],
        arrived_at: int,
        check_unpriced: Callable[[Row], None] | None = None,
    ) -> ReadRows:
        """`times` are from `self.times`. `check_unpriced` may refuse a row of invalid prices."""
        names = (*self._price_columns, "in_stock")
        outcomes: list[Any] = chunk.map_rows(_caught(self._prices), names)
        for place, kind in non_prices.items():
            outcomes[place] = kind
        if all(is_priced := [type(outcome) is Prices for outcome in outcomes]):
            return ReadRows(outcomes, self._first_ticks(chunk, outcomes, times, arrived_at))

        fault = None
        for place, outcome in enumerate(outcomes):
            if outcome == "invalid_price" and check_unpriced:
                outcome = _caught(check_unpriced)(chunk.row(place))
            if isinstance(outcome, Invalid):
                fault = BadRow(chunk.lines[place], outcome)
                del is_priced[place:]  # the rows before it may have an earlier one
                break
        prices, times = list(compress(outcomes, is_priced)), list(compress(times, is_priced))
        ticks = self._first_ticks(chunk.where(is_priced), prices, times, arrived_at)
        if fault:
            raise fault
        return ReadRows(outcomes, ticks)

    def _prices(self, row: Row) -> Prices | str:
        cells = [self.prices.plain(row.get(name)) for name in self.fields(row)]
        return prices_of(cells, row.get("in_stock"))

    def _first_ticks(
        self, chunk: Chunk, prices: Sequence[Prices], times: Sequence[int | None], arrived_at: int
    ) -> TickBatch:
        symbols, seqs, kinds = self.symbols(chunk), chunk.column("seq"), chunk.column("asset_type")
        if "seq" in (fields := chunk.fields()):
            seqs = chunk.map(_caught(self._plain_seq), seqs)
        if "asset_type" in fields:
            kinds = chunk.map(lambda kind: kind.lower() if isinstance(kind, str) else kind, kinds)
        labelled = _unpriced_ticks(symbols, seqs, chunk.column("currency"), kinds)
        batch, errors = read_ticks(labelled, arrived_at)

        # Of one row's faults, the first that is listed here is reported.
        faults = [(place, seqs[place]) for place in errors if isinstance(seqs[place], Invalid)]
        if None in symbols:
            faults.append((symbols.index(None), Invalid("invalid_symbol", _NO_SYMBOL)))
        if self.is_timed and None in times:
            faults.append((place := times.index(None), self._time_fault(chunk.row(place))))
        faults += errors.items()
        for place in np.flatnonzero(batch.seq > MAX_SEQ // len(BAR)).tolist():
            if place < min(errors, default=len(chunk)) and prices[place].is_bar:
                faults.append((place, Invalid("invalid_seq", "A bar's seq must be under 2^61.")))
        if faults:
            place, error = min(faults, key=itemgetter(0))
            raise BadRow(chunk.lines[place], error)

        batch.price[:] = [each.path[0] for each in prices]
        if self.is_timed:
            batch.time[:] = times
        return batch

    def _plain_seq(self, seq: object) -> object:
        return self.prices.plain(seq) if isinstance(seq, str) and not seq.isdigit() else seq

    def _time_fault(self, row: Row) -> Invalid:
        # Timed now, a row with no time would make every later row look stale.
        missing = Invalid("invalid_time", "The row has no time, though others have.")
        return _caught(self.times.check)(row) or missing


def _caught(convert: Callable[[Any], T]) -> Callable[[Any], T | Invalid]:
    """Makes a function return its error, so that a whole column can be tried at once."""

    def attempt(value: Any) -> T | Invalid:
        try:
            return convert(value)
        except Invalid as error:
            return error.with_traceback(None)

    return attempt


def _has_no_time(row: Row) -> bool:
    """This tells a footer from a symbol that looks like one, such as SUM."""
    label = next(iter(row.values()))
    return not any(re.search(r"\d", row[name]) for name in TIMES if row.get(name, label) != label)


def _unpriced_ticks(*columns: Iterable[object]) -> Iterator[Row]:
    """One dict serves for all, since the kernel reads each before it asks for the next."""
    tick: Row = {"price": 0}
    for tick["symbol"], tick["seq"], tick["currency"], tick["asset_type"] in zip(
        *columns, strict=True
    ):
        yield tick
