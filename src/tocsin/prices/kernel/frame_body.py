"""A frame's envelope: the header, Zstandard, and the MessagePack map that holds the columns."""

import threading
from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
import zstandard
from msgspec import UNSET, Raw, UnsetType
from msgspec.structs import astuple

from tocsin.errors import Invalid, TooLarge
from tocsin.prices.kernel import frame_sizes
from tocsin.prices.kernel.ticks import MAX_CURRENCY_LENGTH
from tocsin.prices.rules.symbol import AssetType
from tocsin.text import MAX_NAME_LENGTH

MAGIC = b"\x89TCK"
VERSION = 1
MAX_UNPACKED_BYTES = 64 * 2**20

ABSENT = Raw()
_CHEAP_TO_DECODE = 2 * 2**20  # bytes. A larger part is measured before it is decoded.

T = TypeVar("T")


class Packed(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    """Signed little-endian integers, of the least width that holds them all."""

    width: Literal[1, 2, 4, 8]
    data: memoryview  # of the unpacked frame, so a column of the wrong length is never copied


class Column(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    """An integer for each tick: each run's first, and the step to every tick from the last."""

    firsts: Packed
    steps: Packed
    unit: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]


_Currency = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_CURRENCY_LENGTH)]


class Body(msgspec.Struct, omit_defaults=True):
    """The `Raw` fields are decoded only once their size is known to fit the number of runs.

    64 MiB of nils compress to 2 KB, and would decode to a list of 500 MB.
    """

    symbols: Raw  # a line for each run
    counts: Packed
    scales: Packed
    digits: Column
    times: Column
    seqs: Column | UnsetType | None = UNSET
    currencies: Raw = ABSENT
    asset_types: Raw = ABSENT
    # For each tick: -1 if sold out, 1 if in stock with no price.
    stock: Packed | UnsetType | None = UNSET


class _SmallBody(Body, forbid_unknown_fields=True):
    """msgspec quotes an unknown key in its error, which only a small frame can afford."""


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.unpacker = zstandard.ZstdDecompressor()  # making one costs half as much as using it
        self.packer = zstandard.ZstdCompressor(level=1)  # higher levels make ticks no smaller


_decoder = msgspec.msgpack.Decoder(Body)
_small_decoder = msgspec.msgpack.Decoder(_SmallBody)
_symbols_decoder = msgspec.msgpack.Decoder(str)
_currencies_decoder = msgspec.msgpack.Decoder(list[_Currency | None])
_asset_types_decoder = msgspec.msgpack.Decoder(list[AssetType | None])
_per_thread = _PerThread()


def seal(body: Body) -> bytes:
    return MAGIC + bytes([VERSION]) + _per_thread.packer.compress(msgspec.msgpack.encode(body))


def as_raw(value: Sequence[object]) -> Raw:
    # The hook is for subclasses of `str`, such as numpy's.
    return Raw(msgspec.msgpack.encode(value, enc_hook=str)) if value else ABSENT


def unseal(frame: bytes) -> Body:
    expect(frame.startswith(MAGIC) and len(frame) > len(MAGIC), "it doesn't start as one")
    version, compressed = frame[len(MAGIC)], frame[len(MAGIC) + 1 :]
    if version != VERSION:
        raise malformed(f"it has version {version}, and this release reads {VERSION}")
    try:
        size = zstandard.frame_content_size(compressed)
        expect(0 < size <= MAX_UNPACKED_BYTES, "its size is not stated, or is over 64 MiB")
        unpacked = _per_thread.unpacker.decompress(compressed, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise malformed(str(error)) from None
    if size <= _CHEAP_TO_DECODE:
        return _decoded(unpacked, _small_decoder)
    body = _decoded(unpacked, _decoder)
    known = sum(value is not UNSET and value is not ABSENT for value in astuple(body))
    expect(frame_sizes.entries(unpacked) == known, "it has an unknown field, or one field twice")
    return body


def _decoded(data: bytes | Raw, decoder: msgspec.msgpack.Decoder[T]) -> T:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise malformed(str(error)[:200]) from None


def symbols_in(body: Body, max_ticks: int) -> str:
    if len(body.symbols) > _CHEAP_TO_DECODE:
        runs = len(body.counts.data) // body.counts.width
        check_size(runs, max_ticks)
        fits = frame_sizes.has_short_lines(body.symbols, runs, MAX_NAME_LENGTH)
        expect(fits, "a symbol is empty or too long, or there are more symbols than runs")
    return _decoded(body.symbols, _symbols_decoder)


def labels_in(body: Body, runs: int) -> tuple[list[str | None], list[AssetType | None]]:
    return (
        _labels(body.currencies, _currencies_decoder, runs),
        _labels(body.asset_types, _asset_types_decoder, runs),
    )


def _labels(raw: Raw, decoder: msgspec.msgpack.Decoder[list[T]], runs: int) -> list[T]:
    """A label for each run, or none at all."""
    if raw is ABSENT:
        return []
    expect(frame_sizes.entries(raw) in (0, runs), "a list has the wrong length")
    if len(raw) > _CHEAP_TO_DECODE:
        fits = frame_sizes.has_short_strings(raw, MAX_CURRENCY_LENGTH)
        expect(fits, "a currency or an asset type is not a short string")
    return _decoded(raw, decoder)


def check_size(ticks: int, limit: int) -> None:
    if ticks > limit:
        raise TooLarge("too_many_ticks", f"A frame may hold up to {limit:,} ticks here.")


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise malformed(otherwise)


def malformed(cause: str) -> Invalid:
    return Invalid("invalid_frame", f"This is not a tick frame: {cause}.")
