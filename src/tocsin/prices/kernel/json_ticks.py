"""Decodes the usual JSON of ticks, several times faster than `parse_json` does.

`parse_json` first scans a document for its depth and its number of values, and then makes a dict of
each tick, with whatever other fields it has. Most documents are far inside the limits, which a
count of their brackets shows, and msgspec can take just a tick's own fields from them.

These functions never refuse a document. They give items that `read_ticks` reads exactly as it would
those of `parse_json`, or they give None, and `parse_json` decides, with its limits and errors.
"""

from collections.abc import Callable

import msgspec
import numpy as np

from tocsin.prices.kernel.ticks import JsonTick, read_json_fraction
from tocsin.text import MAX_JSON_DEPTH, MAX_JSON_VALUES

_array_decoder = msgspec.json.Decoder(list[JsonTick], float_hook=read_json_fraction)
_object_decoder = msgspec.json.Decoder(JsonTick, float_hook=read_json_fraction)


def decode_array(data: bytes, most_ticks: int) -> list[JsonTick] | None:
    """An array of objects."""
    return _decoded(data, most_ticks, _array_decoder.decode)


def decode_any(data: bytes, most_ticks: int) -> list[JsonTick] | None:
    """An array of objects, or an object on each line."""
    if data.lstrip().startswith(b"["):
        return decode_array(data, most_ticks)
    if len(data) > most_ticks and max(_count(data, b"\n"), _count(data, b"\r")) > most_ticks:
        return None
    return _decoded(data, most_ticks, _lines)


def _lines(data: bytes) -> list[JsonTick]:
    # `decode_lines` would also take two objects on a line, or one on two.
    return list(map(_object_decoder.decode, filter(None, data.splitlines())))


def _decoded(
    data: bytes, most_ticks: int, decode: Callable[[bytes], list[JsonTick]]
) -> list[JsonTick] | None:
    # What is inside strings is counted too, which errs on the safe side.
    objects, arrays = _count(data, b"{"), _count(data, b"[")
    if objects > most_ticks:
        return None
    if len(data) > MAX_JSON_VALUES and objects + arrays + _count(data, b",") > MAX_JSON_VALUES:
        return None
    try:
        if not data.isascii():
            data.decode()  # msgspec doesn't check the text of the fields that it skips
        ticks = decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    # At worst, every other bracket is nested in one tick.
    deepest = objects + arrays - len(ticks) + 1
    return ticks if ticks and deepest <= MAX_JSON_DEPTH else None


def _count(data: bytes, mark: bytes) -> int:
    if len(data) < 8192:  # past which numpy is faster, soon several times over
        return data.count(mark)
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))
