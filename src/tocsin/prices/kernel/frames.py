"""The packed tick frame: many ticks in a few bytes each. docs/tick-frame.md gives the format."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from operator import attrgetter
from typing import Annotated, Literal, TypeVar

import msgspec
import numpy as np
import zstandard
from msgspec import UNSET, Raw, UnsetType
from msgspec.structs import astuple

from tocsin import times
from tocsin.errors import Invalid, TooLarge
from tocsin.prices.kernel import frame_sizes
from tocsin.prices.kernel.batch import Floats, Ints, TickBatch, starts_of
from tocsin.prices.kernel.frame_unpacking import accumulate, divide, survey_counts, survey_names
from tocsin.prices.kernel.names import Names
from tocsin.prices.kernel.ticks import IN_STOCK, MAX_CURRENCY_LENGTH, SOLD_OUT, read_tick
from tocsin.prices.rules.numbers import DIGITS, parse_price, to_decimal
from tocsin.prices.rules.quote import NO_SEQ
from tocsin.prices.rules.symbol import AssetType
from tocsin.text import MAX_NAME_LENGTH

MAGIC = b"\x89TCK"
VERSION = 1
CONTENT_TYPE = "application/vnd.tocsin.ticks"
MAX_TICKS = 1_000_000
MAX_UNPACKED_BYTES = 64 * 2**20

# Dividing 15 digits by one of these rounds just as reading the decimal would.
_POWERS_OF_TEN = np.array([float(10**scale) for scale in range(23)])
_MAX_SCALE = 400
_INTEGERS = {width: np.dtype(f"<i{width}") for width in (1, 2, 4, 8)}
_ABSENT = Raw()
_CHEAP_TO_DECODE = 2 * 2**20  # bytes. A larger part is measured before it is decoded.

T = TypeVar("T")


class _Packed(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    """Signed little-endian integers, of the least width that holds them all."""

    width: Literal[1, 2, 4, 8]
    data: memoryview  # of the unpacked frame, so a column of the wrong length is never copied


class _Column(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    """An integer for each tick: each run's first, and the step to every tick from the last."""

    firsts: _Packed
    steps: _Packed
    unit: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]


_Currency = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_CURRENCY_LENGTH)]


class _Body(msgspec.Struct, omit_defaults=True):
    """The `Raw` fields are decoded only once their size is known to fit the number of runs.

    64 MiB of nils compress to 2 KB, and would decode to a list of 500 MB.
    """

    symbols: Raw  # a line for each run
    counts: _Packed
    scales: _Packed
    digits: _Column
    times: _Column
    seqs: _Column | UnsetType | None = UNSET
    currencies: Raw = _ABSENT
    asset_types: Raw = _ABSENT
    # For each tick: -1 if sold out, 1 if in stock with no price.
    stock: _Packed | UnsetType | None = UNSET


class _SmallBody(_Body, forbid_unknown_fields=True):
    """msgspec quotes an unknown key in its error, which only a small frame can afford."""


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.unpacker = zstandard.ZstdDecompressor()  # making one costs half as much as using it


_decoder = msgspec.msgpack.Decoder(_Body)
_small_decoder = msgspec.msgpack.Decoder(_SmallBody)
_symbols_decoder = msgspec.msgpack.Decoder(str)
_currencies_decoder = msgspec.msgpack.Decoder(list[_Currency | None])
_asset_types_decoder = msgspec.msgpack.Decoder(list[AssetType | None])
_per_thread = _PerThread()


def pack_ticks(ticks: Iterable[Mapping[str, object]]) -> bytes:
    """Packs ticks, given with the fields of their JSON form, into one frame.

    Each symbol's ticks keep their order. Those with no `ts` get the present time. Raises
    `TocsinError` for a tick that is not valid, with the tick's index as its `field`.
    """
    packed_at, read = times.now(), []
    for index, fields in enumerate(ticks):
        try:
            read.append(read_tick(fields, packed_at))
        except Invalid as error:
            raise Invalid(error.code, error.detail, f"ticks[{index}]") from None
    return encode(TickBatch.of(sorted(read, key=attrgetter("symbol"))))


def encode(batch: TickBatch) -> bytes:
    if not len(batch):
        raise Invalid("invalid_frame", "A frame needs at least one tick.")
    _check_size(len(batch), MAX_TICKS)
    stock: _Packed | UnsetType = UNSET
    if (is_bare := np.isinf(batch.price)).any():
        stock = _pack(np.where(is_bare, np.sign(batch.price), 0).astype(np.int64))
        batch = replace(batch, price=np.where(is_bare, 0, batch.price))
    runs, counts, scales, digits = _as_decimals(batch)
    starts = starts_of(counts)
    body = _Body(
        symbols=_raw("\n".join(_pick(batch.symbols, runs))),
        counts=_pack(counts),
        scales=_pack(scales),
        digits=_pack_column(digits, starts),
        times=_pack_column(batch.time, starts),
        seqs=_pack_column(batch.seq, starts) if batch.seq.max() > NO_SEQ else UNSET,
        currencies=_raw(_pick(batch.currencies, runs)),
        asset_types=_raw(_pick(batch.asset_types, runs)),
        stock=stock,
    )
    return MAGIC + bytes([VERSION]) + zstandard.compress(msgspec.msgpack.encode(body))


def _raw(value: Sequence[object]) -> Raw:
    return Raw(msgspec.msgpack.encode(value)) if value else _ABSENT


def _pick(labels: Sequence[T], runs: Ints) -> list[T]:
    return [labels[run] for run in runs.tolist()] if labels else []


def _as_decimals(batch: TickBatch) -> tuple[Ints, Ints, Ints, Ints]:
    """Prices as digits, with one scale a run. A run that no scale fits is cut into single ticks.

    Returns, for each new run, the run it came from, its count and its scale; then the digits.
    """
    scales = _common_scales(batch)
    is_cut = scales < 0
    runs = np.arange(len(scales)).repeat(np.where(is_cut, batch.counts, 1))
    counts, scales = np.where(is_cut, 1, batch.counts)[runs], scales[runs]

    fitting = np.where(is_cut.repeat(batch.counts), 0, batch.price)
    digits = np.rint(fitting * _POWERS_OF_TEN[scales].repeat(counts)).astype(np.int64)
    starts = starts_of(counts)
    for run in np.flatnonzero(scales < 0):
        price = to_decimal(float(batch.price[starts[run]])).normalize()
        scales[run] = -int(price.as_tuple().exponent)
        digits[starts[run]] = int(price.scaleb(int(scales[run])))
    return runs, counts, scales, digits


def _common_scales(batch: TickBatch) -> Ints:
    """For each run, the fewest decimal places that hold all of its prices in 15 digits, or -1."""
    scales, starts = np.full(len(batch.counts), -1), starts_of(batch.counts)
    for scale, power in enumerate(_POWERS_OF_TEN):
        digits = np.rint(batch.price * power)
        exact = (digits / power == batch.price) & (np.abs(digits) < 10**DIGITS)
        scales[(scales < 0) & np.logical_and.reduceat(exact, starts)] = scale
        if scales.min() >= 0:
            break
    return scales


def _pack(values: Ints) -> _Packed:
    size = max(int(values.max()), -int(values.min()) - 1)
    width: Literal[1, 2, 4, 8] = (
        1 if size < 2**7 else 2 if size < 2**15 else 4 if size < 2**31 else 8
    )
    return _Packed(width, memoryview(values.astype(_INTEGERS[width]).tobytes()))


def _pack_column(values: Ints, starts: Ints) -> _Column:
    steps = np.diff(values, prepend=values[0])
    steps[starts] = 0
    unit = max(int(np.gcd.reduce(steps)), 1)
    return _Column(_pack(values[starts]), _pack(steps // unit), unit)


def decode(frame: bytes, max_ticks: int = MAX_TICKS) -> TickBatch:
    """Raises `Invalid` for anything that `encode` could not have written."""
    body = _open(frame)
    names = _symbols(body, max_ticks)
    runs, names_fit, is_printable = survey_names(names)
    _check_size(runs, max_ticks)
    counts = _unpack(body.counts, runs)
    least, total = survey_counts(counts.data, max_ticks)
    _expect(least > 0, "a run has no ticks")
    _check_size(total, max_ticks)
    currencies = _labels(body.currencies, _currencies_decoder, runs)
    asset_types = _labels(body.asset_types, _asset_types_decoder, runs)
    _expect(names_fit, "a symbol is empty or too long")
    is_printable = is_printable and "".join(filter(None, currencies)).isprintable()
    _expect(is_printable, "a symbol or a currency is not printable")

    digits, _, _ = _unpack_column(body.digits, counts, total)
    time, earliest, latest = _unpack_column(body.times, counts, total)
    if body.seqs:
        seq, least_seq, _ = _unpack_column(body.seqs, counts, total)
    else:
        seq, least_seq = np.full(total, NO_SEQ), NO_SEQ
    _expect(earliest >= times.EARLIEST and latest <= times.LATEST, "a time is out of range")
    _expect(least_seq >= NO_SEQ, "a seq is negative")
    price = _prices(digits, _unpack(body.scales, runs), counts)
    if body.stock:
        stock = _unpack(body.stock, total)
        _expect(stock.min() >= -1 and stock.max() <= 1, "a stock mark is not -1, 0 or 1")
        price[stock < 0], price[stock > 0] = SOLD_OUT, IN_STOCK
    return TickBatch(Names(names, runs), counts, price, time, seq, currencies, asset_types)


def _open(frame: bytes) -> _Body:
    _expect(frame.startswith(MAGIC) and len(frame) > len(MAGIC), "it doesn't start as one")
    version, compressed = frame[len(MAGIC)], frame[len(MAGIC) + 1 :]
    if version != VERSION:
        raise _malformed(f"it has version {version}, and this release reads {VERSION}")
    try:
        size = zstandard.frame_content_size(compressed)
        _expect(0 < size <= MAX_UNPACKED_BYTES, "its size is not stated, or is over 64 MiB")
        unpacked = _per_thread.unpacker.decompress(compressed, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise _malformed(str(error)) from None
    if size <= _CHEAP_TO_DECODE:
        return _decoded(unpacked, _small_decoder)
    body = _decoded(unpacked, _decoder)
    known = sum(value is not UNSET and value is not _ABSENT for value in astuple(body))
    _expect(frame_sizes.entries(unpacked) == known, "it has an unknown field, or one field twice")
    return body


def _decoded(data: bytes | Raw, decoder: msgspec.msgpack.Decoder[T]) -> T:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _malformed(str(error)[:200]) from None


def _symbols(body: _Body, max_ticks: int) -> str:
    if len(body.symbols) > _CHEAP_TO_DECODE:
        runs = len(body.counts.data) // body.counts.width
        _check_size(runs, max_ticks)
        fits = frame_sizes.has_short_lines(body.symbols, runs, MAX_NAME_LENGTH)
        _expect(fits, "a symbol is empty or too long, or there are more symbols than runs")
    return _decoded(body.symbols, _symbols_decoder)


def _labels(raw: Raw, decoder: msgspec.msgpack.Decoder[list[T]], runs: int) -> list[T]:
    """A label for each run, or none at all."""
    if raw is _ABSENT:
        return []
    _expect(frame_sizes.entries(raw) in (0, runs), "a list has the wrong length")
    if len(raw) > _CHEAP_TO_DECODE:
        fits = frame_sizes.has_short_strings(raw, MAX_CURRENCY_LENGTH)
        _expect(fits, "a currency or an asset type is not a short string")
    return _decoded(raw, decoder)


def _unpack(packed: _Packed, count: int) -> Ints:
    if len(packed.data) != count * packed.width:
        raise _malformed("a column has the wrong length")
    return np.frombuffer(packed.data, _INTEGERS[packed.width]).astype(np.int64)


def _unpack_column(column: _Column, counts: Ints, total: int) -> tuple[Ints, int, int]:
    """The values, the least of them, and the greatest."""
    values, firsts = _unpack(column.steps, total), _unpack(column.firsts, len(counts))
    return values, *accumulate(values.data, firsts.data, column.unit, counts.data)


def _prices(digits: Ints, scales: Ints, counts: Ints) -> Floats:
    prices = np.empty(len(digits))
    if unusual := divide(digits.data, scales.data, counts.data, prices.data):
        _expect(scales.min() >= -_MAX_SCALE and scales.max() <= _MAX_SCALE, "a scale is too large")
        scale_of = scales.repeat(counts)
        try:
            for row in unusual:
                prices[row] = parse_price(Decimal(f"{digits[row]}e{-scale_of[row]}"))
        except Invalid:
            raise _malformed("a price is out of range") from None
    return prices


def _check_size(ticks: int, limit: int) -> None:
    if ticks > limit:
        raise TooLarge("too_many_ticks", f"A frame may hold up to {limit:,} ticks here.")


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise _malformed(otherwise)


def _malformed(cause: str) -> Invalid:
    return Invalid("invalid_frame", f"This is not a tick frame: {cause}.")
