"""The JSON in a record: one object, an array of them, or JSON Lines."""

from typing import Any

from tocsin.errors import Invalid
from tocsin.text import TOO_MANY_VALUES, parse_json, parse_json_batch

MAX_VALUES = 1_000_000

_KPL_MAGIC = bytes.fromhex("f3899ac2")


def items_in(data: bytes, most_items: int) -> tuple[list[Any], list[Invalid]]:
    """The items that could be read, and errors for the rest. A broken line affects no other."""
    if data.startswith(_KPL_MAGIC):
        cause = "It is an aggregate of the Kinesis Producer Library. Turn aggregation off."
        return [], [Invalid("kpl_aggregate", cause)]
    try:
        whole = parse_json_batch(data, most_items, MAX_VALUES)
    except Invalid as error:
        if error.code == TOO_MANY_VALUES or _line_breaks(data) > most_items:
            limits = f"{most_items:,} items or lines, with {MAX_VALUES:,} JSON values in all"
            return [], [Invalid(TOO_MANY_VALUES, f"A record may hold up to {limits}.")]
        items, faults = _lines_of(data)
        return (items, faults) if items else ([], [error])
    return whole if isinstance(whole, list) else [whole], []


def _line_breaks(data: bytes) -> int:
    return max(data.count(b"\n"), data.count(b"\r"))


def _lines_of(data: bytes) -> tuple[list[Any], list[Invalid]]:
    items, faults = [], []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            # A lone value may be a line of a larger document that was cut short.
            if line.strip() and isinstance(item := parse_json(line), dict):
                items.append(item)
            elif line.strip():
                raise Invalid("invalid_json", "It is not a JSON object.")
        except Invalid as error:
            faults.append(Invalid(error.code, error.detail, f"line {number}"))
    return items, faults
