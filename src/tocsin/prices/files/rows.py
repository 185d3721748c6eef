"""Turns the rows of a price file into their ticks: one each, or up to four for a bar."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from itertools import compress
from typing import Any, NoReturn, TypeVar

import numpy as np

from tocsin.errors import Invalid
from tocsin.files.chunks import Chunk, Row
from tocsin.files.header import Header, name_of, normalize_heading
from tocsin.files.notation import NumberColumn, unit_of
from tocsin.files.table import ANOTHER_TABLE, REMARK
from tocsin.files.units import PERCENT
from tocsin.prices.files.cells import Prices, prices_of
from tocsin.prices.files.columns import (
    BAR,
    NAMES,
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
from tocsin.prices.kernel.ticks import MAX_SEQ, Tick, read_tick
from tocsin.text import is_name

T = TypeVar("T")

_SUMMARY = "(grand |sub)?totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|highest|lowest"
_FOOTER = re.compile(rf"({_SUMMARY})\b|{REMARK.pattern}", re.IGNORECASE)
_MAX_BAR_SEQ = MAX_SEQ // len(BAR)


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

    A chunk's first faulty row is raised as `BadRow`.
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
            places = [p for p, label in enumerate(labels) if label in suspects] if suspects else []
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

    def read_row(self, row: Row, arrived_at: int) -> list[Tick] | str:
        """One row's ticks, or the reason why it has no usable price."""
        if isinstance(prices := self._prices(row), str):
            return prices
        fields = {
            "price": 0,
            "seq": self._plain_seq(row.get("seq")),
            "currency": row.get("currency"),
        }
        if (symbol := row.get("symbol", self.symbol)) is None:
            advice = "Give --symbol, or --column symbol=NAME."
            raise Invalid("invalid_symbol", f"The row has no symbol. {advice}")
        if (time := self.times.read_row(row)) is None and self.is_timed:
            # Timed now, it would make every later row look stale.
            raise Invalid("invalid_time", "The row has no time, though others have.")
        fields |= {"symbol": symbol, "asset_type": _lowered(row.get("asset_type"))}
        tick = read_tick(fields, arrived_at if time is None else time)
        if prices.is_bar and tick.seq > _MAX_BAR_SEQ:
            raise Invalid("invalid_seq", "A bar's seq must be under 2^61.")
        return prices.ticks(tick._replace(price=prices.path[0]))

    def read(
        self, chunk: Chunk, non_prices: Mapping[int, str], times: list[int | None], arrived_at: int
    ) -> ReadRows:
        """What `read_row` gives for each row, as columns. `times` are from `self.times`."""
        outcomes: list[Any] = chunk.map_rows(
            _caught(self._prices), (*self._price_columns, "in_stock")
        )
        for place, kind in non_prices.items():
            outcomes[place] = kind
        priced, prices, faulty = chunk, outcomes, None
        if set(map(type, outcomes)) != {Prices}:
            faulty = next((p for p, each in enumerate(outcomes) if _is_fault(each, chunk, p)), None)
            keep = [isinstance(outcome, Prices) for outcome in outcomes[:faulty]]
            priced = chunk.where(keep)
            prices, times = list(compress(outcomes, keep)), list(compress(times, keep))
        ticks = self._first_ticks(priced, prices, times, arrived_at)
        if faulty is not None:
            self._refuse(chunk, faulty)
        return ReadRows(outcomes, ticks)

    def _first_ticks(
        self, chunk: Chunk, prices: Sequence[Prices], times: list[Any], arrived_at: int
    ) -> TickBatch:
        seqs = chunk.map(_caught(self._plain_seq), chunk.column("seq"))
        kinds = chunk.map(_lowered, chunk.column("asset_type"))
        unpriced = _unpriced_ticks(self.symbols(chunk), seqs, chunk.column("currency"), kinds)
        batch, errors = read_ticks(unpriced, arrived_at)

        faulty = list(errors)
        if self.is_timed and None in times:
            faulty.append(times.index(None))
        aligned = batch.seq[: min(errors, default=None)]  # past an error, a tick is missing
        faulty += [p for p in np.flatnonzero(aligned > _MAX_BAR_SEQ).tolist() if prices[p].is_bar]
        if faulty:
            self._refuse(chunk, min(faulty))

        batch.price[:] = [each.path[0] for each in prices]
        if self.is_timed:
            batch.time[:] = times
        return batch

    def _refuse(self, chunk: Chunk, place: int) -> NoReturn:
        """Reads a faulty row by itself, to learn which of its faults comes first."""
        try:
            self.read_row(chunk.row(place), 0)
        except Invalid as error:
            raise BadRow(chunk.lines[place], error) from None
        raise BadRow(chunk.lines[place], Invalid("invalid_file", ANOTHER_TABLE))

    def _prices(self, row: Row) -> Prices | str:
        cells = [self.prices.plain(row.get(name)) for name in self.fields(row)]
        return prices_of(cells, row.get("in_stock"))

    def _plain_seq(self, seq: object) -> object:
        return self.prices.plain(seq) if isinstance(seq, str) and not seq.isdigit() else seq


def _lowered(cell: object) -> object:
    return cell.lower() if isinstance(cell, str) else cell


def _is_fault(outcome: object, chunk: Chunk, place: int) -> bool:
    """A row with an invalid price is only skipped, unless it is the header of another table."""
    if outcome != "invalid_price":
        return isinstance(outcome, Invalid)
    names = {name_of(cell, NAMES) for cell in chunk.row(place).values() if isinstance(cell, str)}
    return len(names.intersection(NAMES.values())) > 1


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
