"""Measures parts of a frame's MessagePack without decoding them.

A small frame can unpack to lists that would fill the memory, so `frame_body.py` checks first.
"""

import re
from functools import cache

from msgspec import Raw

# The first byte of an array or a map of over 15 entries, and how many bytes then give its count.
_COUNT_BYTES = {0xDC: 2, 0xDD: 4, 0xDE: 2, 0xDF: 4}
_LONG_HEADER = 5  # bytes, before a string of 64 KiB or more
_BYTES_PER_CHARACTER = 4  # at most, in UTF-8


def entries(data: bytes | Raw) -> int:
    """The number of entries in an array or a map, going by its header."""
    header = memoryview(data)[:_LONG_HEADER]
    if size := _COUNT_BYTES.get(header[0]):
        return int.from_bytes(header[1 : 1 + size])
    return header[0] & 0x0F


def has_short_lines(string: Raw, most_lines: int, most_characters: int) -> bool:
    """Whether a string of 64 KiB or more has only so many lines, none empty or far too long.

    It counts bytes, so a line may pass here and still have too many characters.
    """
    line = rb"[^\n]{1,%d}+" % (most_characters * _BYTES_PER_CHARACTER)
    lines = re.compile(rb"%b(?:\n%b){0,%d}+" % (line, line, max(most_lines - 1, 0)))
    return lines.fullmatch(memoryview(string), _LONG_HEADER) is not None


def has_short_strings(array: Raw, most_characters: int) -> bool:
    """Whether an array holds only nils and short strings. This too counts bytes."""
    data = memoryview(array)
    items = _short_strings(most_characters * _BYTES_PER_CHARACTER)
    return items.fullmatch(data, 1 + _COUNT_BYTES.get(data[0], 0)) is not None


@cache
def _short_strings(most_bytes: int) -> re.Pattern[bytes]:
    """A string's length is in its first byte, if under 32, or in the 1, 2 or 4 bytes after it."""
    short = [rb"\x%02x.{%d}" % (0xA0 + size, size) for size in range(min(most_bytes + 1, 32))]
    sized = b"|".join(rb"\x%02x.{%d}" % (size, size) for size in range(most_bytes + 1))
    forms = [rb"\xc0", *short, rb"(?:\xd9|\xda\x00|\xdb\x00{3})(?:%b)" % sized]
    return re.compile(rb"(?:%b)*+" % b"|".join(forms), re.DOTALL)
