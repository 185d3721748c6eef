"""Reads ticks from columns. Each row comes out as `read_tick` would read its values.

A field is read in two passes. The first takes the whole array, and accepts only values that are
plainly right: a float of a few decimal places is a price already. Whatever it leaves goes one value
at a time to the functions that read ticks, which give the result or the error.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypedDict

import numpy as np

from tocsin import times
from tocsin.errors import Invalid
from tocsin.prices.kernel.batch import Ints, Mask
from tocsin.prices.kernel.frame_loops import survey_names
from tocsin.prices.kernel.tick_buffer import NO_LABEL, Label, TickTable
from tocsin.prices.kernel.ticks import IN_STOCK, MAX_SEQ, SOLD_OUT, read_price, read_tick, read_time
from tocsin.prices.rules.numbers import DIGITS
from tocsin.prices.rules.quote import NO_SEQ
from tocsin.prices.rules.symbol import AssetType
from tocsin.producer import columns
from tocsin.producer.columns import Array, Column

_MICROSECONDS = np.dtype("datetime64[us]")
_FAR_YEARS = np.array(["1600", "10001"], "datetime64[Y]")  # beyond the range of times
_EPOCH_UNITS_FROM = [0, 10**11, 10**14, 10**17]  # seconds, ms, µs and ns
_ASSET_TYPES = [None, *AssetType]


class Fields(TypedDict, total=False):
    """The columns that may be given by keyword. Each may also be one value, for all rows."""

    symbol: object
    price: object
    ts: object
    seq: object
    currency: object
    asset_type: object
    in_stock: object


class Refusals:
    """Why rows are not valid. A row keeps the first reason that it is given."""

    def __init__(self, size: int) -> None:
        self._errors: list[Invalid] = []  # one for each code
        self._numbers: dict[str, int] = {}
        self.of_row = np.zeros(size, np.uint8)  # 0, or 1 more than its error's place

    def number_of(self, error: Invalid) -> int:
        if error.code not in self._numbers:
            self._errors.append(error)
            self._numbers[error.code] = len(self._errors)
        return self._numbers[error.code]

    def add(self, numbers: Array | None) -> None:
        if numbers is not None:
            np.copyto(self.of_row, numbers, where=self.of_row == 0)

    def counts(self) -> Counter[str]:
        found = {code: np.count_nonzero(self.of_row == n) for code, n in self._numbers.items()}
        return Counter({code: int(count) for code, count in found.items() if count})

    def raise_first(self) -> None:
        for row in np.flatnonzero(self.of_row)[:1]:
            error = self._errors[self.of_row[row] - 1]
            raise Invalid(error.code, error.detail, f"ticks[{row}]")


class _Read(NamedTuple):
    """What came of a column's values."""

    values: Array
    places: Ints | None
    faults: Array | None  # for each row, as `Refusals` numbers them

    def by_row(self) -> Array:
        return self.values if self.places is None else self.values.take(self.places)


def read_columns(
    table: object, keywords: Fields, utc: bool, arrived_at: int
) -> tuple[TickTable, Refusals]:
    """Every row, though what the table holds for a refused one means nothing.

    Raises `Invalid` if the columns as a whole can't be read.
    """
    given, size = _gather(table, keywords)
    reader = _Reader(given, size, utc)
    # In the order in which `read_tick` checks them, so that a row's first fault is the same.
    symbols, symbol = reader.names("symbol", _plain_symbols)
    currencies, currency = reader.names("currency")
    price = reader.prices()
    time = reader.times(arrived_at)
    seq = reader.seqs()
    asset_types, asset_type = reader.names("asset_type")

    labels: list[Label] = [NO_LABEL]
    label = np.zeros(size, np.int64)
    if any(currencies) or any(asset_types):
        labels += [(each, kind) for each in currencies for kind in _ASSET_TYPES]
        kinds = np.array([_ASSET_TYPES.index(kind) for kind in asset_types])
        label = 1 + currency * len(_ASSET_TYPES) + kinds.take(asset_type)
    return TickTable(symbols, labels, symbol, label, price, time, seq), reader.refusals


def _gather(table: object, keywords: Mapping[str, object]) -> tuple[dict[str, Column], int]:
    """The columns by name, and their length."""
    names = Fields.__annotations__.keys()
    for name in keywords.keys() - names:
        raise TypeError(f"{name!r} is not a field of a tick. They are {', '.join(names)}.")
    given = ({} if table is None else columns.columns_in(table, names - keywords.keys())) | {
        **keywords
    }
    if "symbol" not in given:
        raise columns.refusal("Give a column of this name, or one symbol for all rows.", "symbol")
    if "price" not in given and "in_stock" not in given:
        raise columns.refusal("Give a column of this name.", "price")

    found = {
        name: columns.column_of(given[name], name)
        for name in names
        if name in given and not columns.is_scalar(given[name])
    }
    first = next(iter(found), None)
    size = 1 if first is None else found[first].size
    for name, column in found.items():
        if column.size != size:
            raise columns.refusal(f"It has {column.size:,} rows, and {first} has {size:,}.", name)
    return {
        name: found.get(name) or columns.repeated(given.get(name), size) for name in names
    }, size


class _Reader:
    def __init__(self, given: Mapping[str, Column], size: int, utc: bool) -> None:
        self._given = given
        self._utc = utc
        self.refusals = Refusals(size)

    def names(
        self, field: str, at_once: Callable[[Array], tuple[Array, Mask]] | None = None
    ) -> tuple[list[Any], Ints]:
        """The values of a field that has few, and each row's place among them."""
        column = columns.shared(self._given[field])
        read = self._read(column, at_once or _nothing, partial(_read_field, field))
        self.refusals.add(read.faults)
        assert read.places is not None
        return read.values.tolist(), read.places

    def prices(self) -> Array:
        stock = self._read(columns.shared(self._given["in_stock"]), _nothing, _read_in_stock)
        self.refusals.add(stock.faults)
        column = self._given["price"]
        if column.values.dtype.kind == "f" and column.values.itemsize < 8:
            column = _as_printed(column)
        read = self._read(column, _plain_prices, read_price, is_nan_null=False)
        price, faults = read.by_row(), read.faults
        if any(mark is not None for mark in stock.values):
            marks = stock._replace(values=np.array([mark or 0 for mark in stock.values])).by_row()
            is_bare = marks == SOLD_OUT
            if faults is not None:
                is_bare |= (marks == IN_STOCK) & _null_rows(column)
                faults[is_bare] = 0
            price = np.where(is_bare, marks, price)
        self.refusals.add(faults)
        return price

    def times(self, arrived_at: int) -> Array:
        column = self._given["ts"]
        if column.values.dtype.kind == "M" and not (column.has_zone or self._utc):
            detail = "These times have no zone. Give them one, or pass utc=True if they are in UTC."
            raise columns.refusal(detail, "ts")
        read = self._read(column, _plain_times, read_time, arrived_at)
        self.refusals.add(read.faults)
        return read.by_row()

    def seqs(self) -> Array:
        read = self._read(self._given["seq"], _plain_seqs, partial(_read_field, "seq"), NO_SEQ)
        self.refusals.add(read.faults)
        return read.by_row()

    def _read(
        self,
        column: Column,
        at_once: Callable[[Array], tuple[Array, Mask]],
        singly: Callable[[Any], object],
        default: int | None = None,
        *,
        is_nan_null: bool = True,
    ) -> _Read:
        """`at_once` gives a new array of results, and says which of them are right."""
        values = column.values
        results, is_read = at_once(values)
        nulls = _known_nulls(column) if is_nan_null else column.nulls
        faults = np.zeros(len(values), np.uint8)

        def settle(where: Mask | int, value: object) -> None:
            try:
                results[where] = default if value is None and default is not None else singly(value)
            except Invalid as error:
                faults[where] = self.refusals.number_of(error)

        if nulls is not None and nulls.any():
            settle(nulls, None)
            is_read = is_read | nulls
        if not is_read.all():
            left = np.flatnonzero(~is_read)
            items = values[left].tolist() if values.dtype.kind not in "Mm" else list(values[left])
            found, failed = _try_each(singly, items)
            results[left] = np.fromiter(found, results.dtype, len(found))
            for place in failed:
                settle(left[place], self._plain(items[place], is_nan_null))
        if not faults.any():
            return _Read(results, column.places, None)
        if results.dtype.kind == "O":
            results[faults > 0] = None
        by_row = faults if column.places is None else faults.take(column.places)
        return _Read(results, column.places, by_row)

    def _plain(self, value: Any, is_nan_null: bool) -> object:
        """One of a column's values, as a tick's field would have it."""
        if _is_null(value) and (is_nan_null or not isinstance(value, float | np.floating)):
            return None
        if isinstance(value, np.datetime64):
            moment, is_valid = _plain_times(np.array([value]))
            return times.to_datetime(moment.item()) if self._utc and is_valid.item() else value
        if isinstance(value, np.floating):
            return float(str(value))
        if isinstance(value, np.integer | np.bool_) and not isinstance(value, np.timedelta64):
            return value.item()
        if isinstance(value, datetime) and value.tzinfo is None and self._utc:
            return value.replace(tzinfo=UTC)
        return value


def _try_each(read: Callable[[Any], object], items: list[Any]) -> tuple[list[object], list[int]]:
    """What `read` gives for each item, and the places of those that it refuses, which get a 0."""
    found, failed, reading = list[object](), list[int](), map(read, items)
    while len(found) < len(items):
        try:
            found.extend(reading)  # which keeps what it got before an error
        except Invalid:
            failed.append(len(found))
            found.append(0)
    return found, failed


def _read_field(name: str, value: object) -> object:
    return getattr(read_tick({"symbol": "-", "price": 0, name: value}, 0), name)


def _read_in_stock(value: object) -> float | None:
    """What stands for the price if there is none."""
    if value is None:
        return None
    return read_tick({"symbol": "-", "in_stock": value}, 0).price


def _is_null(value: Any) -> bool:
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _known_nulls(column: Column) -> Mask | None:
    """The nulls that show without a look at each object."""
    if column.values.dtype.kind not in "fM":
        return column.nulls
    nulls: Mask = np.isnan(column.values)
    return nulls if column.nulls is None else nulls | column.nulls


def _null_rows(column: Column) -> Mask:
    nulls = _known_nulls(column)
    if nulls is None:
        nulls = np.zeros(len(column.values), np.bool_)
    if column.values.dtype.kind == "O":
        nulls = nulls | np.fromiter(map(_is_null, column.values), np.bool_)
    return nulls if column.places is None else nulls.take(column.places)


def _as_printed(column: Column) -> Column:
    """The float32 nearest to 250.13 means 250.13, though as a double it is 250.1300048828125."""
    distinct = columns.shared(Column(column.values))
    return column._replace(values=distinct.values.astype(str).astype(float)[distinct.places])


def _nothing(values: Array, kind: type = object) -> tuple[Array, Mask]:
    return np.zeros(len(values), kind), np.zeros(len(values), np.bool_)


def _plain_symbols(values: Array) -> tuple[Array, Mask]:
    """Accepts all or none."""
    with suppress(TypeError):  # one is not a string
        if survey_names("\n".join(values.tolist())) == (len(values), True, True):
            return values.astype(object), np.ones(len(values), np.bool_)
    return _nothing(values)


def _plain_prices(values: Array) -> tuple[Array, Mask]:
    """Accepts those with up to six decimal places and 15 digits, which need no rounding."""
    if values.dtype.kind not in "iuf":
        return _nothing(values, np.float64)
    with np.errstate(over="ignore"):
        prices = np.multiply(values, 1e6, dtype=np.float64)
    np.rint(prices, out=prices)
    fits = (prices < 10**DIGITS) & (prices > -(10**DIGITS))
    prices /= 1e6
    return prices, fits & (prices == values)


def _plain_times(values: Array) -> tuple[Array, Mask]:
    if values.dtype.kind == "M":
        if np.can_cast(values.dtype, _MICROSECONDS) and values.dtype != _MICROSECONDS:
            values = values.clip(*_FAR_YEARS.astype(values.dtype))  # so that none overflows
        moments = values.astype(_MICROSECONDS).view(np.int64)
        return moments, (moments >= times.EARLIEST) & (moments <= times.LATEST)
    if values.dtype.kind not in "iu" or not len(values):
        return _nothing(values, np.int64)
    # A number's size tells its unit. Those in the unit of the greatest are accepted.
    numbers = values.astype(np.int64)
    unit = int(np.searchsorted(_EPOCH_UNITS_FROM[1:], numbers.max(), "right"))
    is_read = numbers >= _EPOCH_UNITS_FROM[unit]
    if unit == 3:
        numbers //= 1000
    elif unit < 2:
        numbers *= 1000 ** (2 - unit)
    return numbers, is_read


def _plain_seqs(values: Array) -> tuple[Array, Mask]:
    if values.dtype.kind not in "iuf":
        return _nothing(values, np.int64)
    with np.errstate(invalid="ignore"):
        seqs = values.astype(np.int64)
    if values.dtype.kind == "f":
        return seqs, (seqs >= 0) & (seqs < MAX_SEQ) & (seqs == values)
    return seqs, seqs >= 0
