"""The packed tick frame: many ticks in a few bytes each. docs/tick-frame.md gives the format."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TypeVar

import numpy as np
from msgspec import UNSET, UnsetType

from tocsin import times
from tocsin.errors import Invalid
from tocsin.prices.kernel import frame_body, frame_loops
from tocsin.prices.kernel.batch import Floats, Ints, TickBatch, starts_of
from tocsin.prices.kernel.frame_body import (
    Body,
    Column,
    Packed,
    as_raw,
    check_size,
    expect,
    malformed,
)
from tocsin.prices.kernel.frame_loops import NO_SCALE
from tocsin.prices.kernel.names import Names, as_text
from tocsin.prices.kernel.ticks import IN_STOCK, SOLD_OUT
from tocsin.prices.rules.numbers import parse_price, to_decimal
from tocsin.prices.rules.quote import NO_SEQ

MAGIC = frame_body.MAGIC
CONTENT_TYPE = "application/vnd.tocsin.ticks"
MAX_TICKS = 1_000_000

_MAX_SCALE = 400
_INTEGERS = {width: np.dtype(f"<i{width}") for width in (1, 2, 4, 8)}

T = TypeVar("T")


def encode(batch: TickBatch) -> bytes:
    if not len(batch):
        raise Invalid("invalid_frame", "A frame needs at least one tick.")
    check_size(len(batch), MAX_TICKS)
    stock: Packed | UnsetType = UNSET
    runs, counts = None, batch.counts
    scales, digits = np.empty(len(counts), np.int64), np.empty(len(batch), np.int64)
    if not frame_loops.find_digits(batch.price.data, counts.data, scales.data, digits.data):
        is_bare = np.isinf(batch.price)
        if is_bare.any():
            stock = _pack(np.where(is_bare, np.sign(batch.price), 0).astype(np.int64))
        runs, counts, scales = _cut_to_fit(np.where(is_bare, 0, batch.price), counts, digits)
    has_seqs = batch.seq[0] > NO_SEQ or batch.seq.max() > NO_SEQ
    body = Body(
        symbols=as_raw(as_text(_pick(batch.symbols, runs))),
        counts=_pack(counts),
        scales=_pack(scales),
        digits=_pack_column(digits, counts),
        times=_pack_column(batch.time, counts),
        seqs=_pack_column(batch.seq, counts) if has_seqs else UNSET,
        currencies=as_raw(_pick(batch.currencies, runs)),
        asset_types=as_raw(_pick(batch.asset_types, runs)),
        stock=stock,
    )
    return frame_body.seal(body)


def _pick(labels: Sequence[T], runs: Ints | None) -> Sequence[T]:
    return labels if runs is None or not labels else [labels[run] for run in runs.tolist()]


def _cut_to_fit(prices: Floats, counts: Ints, digits: Ints) -> tuple[Ints, Ints, Ints]:
    """Finds the `digits`, after cutting each run that no scale fits into single ticks.

    Returns, for each new run, the run that it came from, its count and its scale.
    """
    scales = np.empty_like(counts)
    frame_loops.find_digits(prices.data, counts.data, scales.data, digits.data)
    is_cut = scales == NO_SCALE
    runs = np.arange(len(counts)).repeat(np.where(is_cut, counts, 1))
    counts, scales = np.where(is_cut, 1, counts)[runs], scales[runs]
    frame_loops.find_digits(prices.data, counts.data, scales.data, digits.data)
    starts = starts_of(counts)
    for run in np.flatnonzero(scales == NO_SCALE):  # tiny or huge
        price = to_decimal(float(prices[starts[run]])).normalize()
        scales[run] = -int(price.as_tuple().exponent)
        digits[starts[run]] = int(price.scaleb(int(scales[run])))
    return runs, counts, scales


def _pack(values: Ints) -> Packed:
    width = frame_loops.width_for(values.data)
    return Packed(width, values.astype(_INTEGERS[width]).data)


def _pack_column(values: Ints, counts: Ints) -> Column:
    firsts, steps = np.empty(len(counts), np.int64), np.empty(len(values), np.int64)
    unit = frame_loops.find_steps(values.data, counts.data, firsts.data, steps.data)
    if unit > 1:
        steps //= unit
    return Column(_pack(firsts), _pack(steps), unit)


def decode(frame: bytes, max_ticks: int = MAX_TICKS) -> TickBatch:
    """Raises `Invalid` for anything that `encode` could not have written."""
    body = frame_body.unseal(frame)
    names = frame_body.symbols_in(body, max_ticks)
    runs, names_fit, is_printable = frame_loops.survey_names(names)
    check_size(runs, max_ticks)
    counts = _unpack(body.counts, runs)
    least, total = frame_loops.survey_counts(counts.data, max_ticks)
    expect(least > 0, "a run has no ticks")
    check_size(total, max_ticks)
    currencies, asset_types = frame_body.labels_in(body, runs)
    expect(names_fit, "a symbol is empty or too long")
    is_printable = is_printable and "".join(filter(None, currencies)).isprintable()
    expect(is_printable, "a symbol or a currency is not printable")

    digits, time, seq = _unpack_columns(body, counts, total)
    price = _prices(digits, _unpack(body.scales, runs), counts)
    if body.stock:
        stock = _unpack(body.stock, total)
        expect(stock.min() >= -1 and stock.max() <= 1, "a stock mark is not -1, 0 or 1")
        price[stock < 0], price[stock > 0] = SOLD_OUT, IN_STOCK
    return TickBatch(Names(names, runs), counts, price, time, seq, currencies, asset_types)


def _unpack(packed: Packed, count: int) -> Ints:
    if len(packed.data) != count * packed.width:
        raise malformed("a column has the wrong length")
    return np.frombuffer(packed.data, _INTEGERS[packed.width]).astype(np.int64)


def _unpack_columns(body: Body, counts: Ints, total: int) -> tuple[Ints, Ints, Ints]:
    """The digits, the times and the seqs."""
    runs = len(counts)
    digits, first_digits = _unpack(body.digits.steps, total), _unpack(body.digits.firsts, runs)
    time, first_times = _unpack(body.times.steps, total), _unpack(body.times.firsts, runs)
    if body.seqs:
        seq, first_seqs = _unpack(body.seqs.steps, total), _unpack(body.seqs.firsts, runs)
    else:
        seq, first_seqs = np.zeros(total, np.int64), np.full(runs, NO_SEQ)
    earliest, latest, least_seq = frame_loops.add_up(
        counts.data,
        *(digits.data, first_digits.data, body.digits.unit),
        *(time.data, first_times.data, body.times.unit),
        *(seq.data, first_seqs.data, body.seqs.unit if body.seqs else 1),
    )
    expect(earliest >= times.EARLIEST and latest <= times.LATEST, "a time is out of range")
    expect(least_seq >= NO_SEQ, "a seq is negative")
    return digits, time, seq


def _prices(digits: Ints, scales: Ints, counts: Ints) -> Floats:
    prices = np.empty(len(digits))
    if unusual := frame_loops.divide(digits.data, scales.data, counts.data, prices.data):
        expect(scales.min() >= -_MAX_SCALE and scales.max() <= _MAX_SCALE, "a scale is too large")
        scale_of = scales.repeat(counts)
        try:
            for row in unusual:
                prices[row] = parse_price(Decimal(f"{digits[row]}e{-scale_of[row]}"))
        except Invalid:
            raise malformed("a price is out of range") from None
    return prices
