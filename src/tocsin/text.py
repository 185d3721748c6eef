"""Checks on text from outside, and the reading of JSON."""

import json
import re
from decimal import MAX_PREC, ROUND_UP, Context, Decimal
from itertools import accumulate
from typing import Any, TypeGuard

from tocsin.errors import Invalid

MAX_JSON_DEPTH = 64
MAX_NAME_LENGTH = 255
NOT_A_NAME = f"It must be 1 to {MAX_NAME_LENGTH} printable characters."

# PostgreSQL can't store NUL, and UTF-8 can't hold half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_WEB_URL = re.compile(r"https?://\S+", re.IGNORECASE)
_WHOLE = re.compile(r"[0-9]{1,30}(\.0*)?")
_STRING = re.compile(b'"[^"]*"?')
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1, as signed bytes

# Keeps every digit. NaN and absurd exponents get through, so that they spoil one field and not
# the whole document, and rounding up keeps an absurdly small number from passing for 0.
exact_decimal = Context(prec=MAX_PREC, rounding=ROUND_UP, traps=[]).create_decimal


def _integer(digits: str) -> int | Decimal:
    return int(digits) if len(digits) < 100 else exact_decimal(digits)  # int() refuses thousands


_decoder = json.JSONDecoder(
    parse_float=exact_decimal, parse_int=_integer, parse_constant=exact_decimal
)


def is_name(value: object, max_length: int = MAX_NAME_LENGTH) -> TypeGuard[str]:
    """Whether this can be a symbol, a user's id or a key: short, printable and not empty."""
    return isinstance(value, str) and 0 < len(value) <= max_length and value.isprintable()


def is_storable(text: str) -> bool:
    return _UNSTORABLE.search(text) is None


def is_web_url(url: str | None) -> bool:
    """Whether this is safe to link to."""
    return url is not None and url.isprintable() and _WEB_URL.fullmatch(url) is not None


def printable(text: str) -> str:
    """For a terminal, which would act on control characters."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def whole_number(value: object, most: int) -> int | None:
    """The number from 0 to `most` that `value` is or spells, if it is one."""
    if isinstance(value, float) or (isinstance(value, str) and _WHOLE.fullmatch(value)):
        value = Decimal(value)
    if isinstance(value, Decimal) and value.is_finite() and 0 <= value <= most:
        return int(value) if value == value.to_integral_value() else None
    return value if type(value) is int and 0 <= value <= most else None


def parse_json(document: str | bytes) -> Any:
    if _is_too_deep(document):
        raise Invalid("invalid_json", f"JSON may be nested up to {MAX_JSON_DEPTH} deep.")
    try:
        return _decoder.decode(
            document if isinstance(document, str) else document.decode("utf-8-sig")
        )
    except ValueError as error:
        raise Invalid("invalid_json", f"This is not valid JSON: {error}.") from None


def _is_too_deep(document: str | bytes) -> bool:
    """A few passes, none of them in Python. It agrees with the parser up to the first fault."""
    data = document.encode(errors="replace") if isinstance(document, str) else document
    if len(data) < 4096 and data.count(b"[") + data.count(b"{") <= MAX_JSON_DEPTH:
        return False  # spares each line of a file the rest
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Most strings hold no bracket, and dropping those first leaves few to search for.
    marks = data.translate(_BRACKETS_AS_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    steps = _STRING.sub(b"", marks)
    return MAX_JSON_DEPTH + 1 in accumulate(memoryview(steps).cast("b"))
