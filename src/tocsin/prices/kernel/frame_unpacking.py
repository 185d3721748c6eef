"""The loops that read a frame's columns. `frames.decode` calls them, and judges what they find."""

from array import array
from typing import Final

import cython

from tocsin.prices.rules.numbers import DIGITS
from tocsin.text import MAX_NAME_LENGTH

if not cython.compiled:
    from tocsin.prices.kernel.c_types import FloatView, IntView, i64

_TOO_MANY_DIGITS: Final = 10**DIGITS
_LONGEST_NAME: Final = MAX_NAME_LENGTH
# Doubles hold these exactly, so dividing 15 digits by one rounds just as reading the decimal would.
_POWERS_OF_TEN: Final = memoryview(array("d", [float(f"1e{scale}") for scale in range(23)]))


def survey_names(text: str) -> tuple[int, bool, bool]:
    """How many lines there are, whether each has a name's length, and if all is printable."""
    lines: i64 = 1
    length: i64 = 0
    misfits: i64 = 0
    unusual: i64 = 0
    for character in text:
        code: i64 = ord(character)
        # Sums and products in place of branches, which the end of each name would mispredict.
        is_end: i64 = code == 10
        lines += is_end
        misfits += (is_end & (length == 0)) | (length > _LONGEST_NAME)
        unusual += (code < 32) + (code > 126) - is_end
        length = (length + 1) * (1 - is_end)
    fit = not misfits and 0 < length <= _LONGEST_NAME
    return lines, fit, not unusual or text.replace("\n", " ").isprintable()


def survey_counts(counts: IntView, limit: i64) -> tuple[int, int]:
    """The least count, and their sum. A sum over `limit` is not exact, so it can't overflow."""
    least: i64 = counts[0]
    total: i64 = 0
    for run in range(len(counts)):
        least = min(least, counts[run])
        total += min(counts[run], limit + 1)
    return least, total


def accumulate(values: IntView, firsts: IntView, unit: i64, counts: IntView) -> tuple[int, int]:
    """Turns a column's steps into its values, in place. Returns the least and the greatest."""
    least: i64 = firsts[0]
    greatest: i64 = firsts[0]
    end: i64 = 0
    for run in range(len(counts)):
        start, end = end, end + counts[run]
        value: i64 = firsts[run]
        values[start] = 0
        for row in range(start, end):
            value += values[row] * unit
            if not cython.compiled:
                value = (value + 2**63) % 2**64 - 2**63  # as 64 bits wrap
            values[row] = value
            least, greatest = min(least, value), max(greatest, value)
    return least, greatest


def divide(digits: IntView, scales: IntView, counts: IntView, prices: FloatView) -> list[int]:
    """Works out the prices. Returns the rows that it left out, since a double would round them."""
    left_out = []
    end: i64 = 0
    for run in range(len(counts)):
        start, end = end, end + counts[run]
        is_usual = 0 <= scales[run] < len(_POWERS_OF_TEN)
        power = _POWERS_OF_TEN[scales[run] if is_usual else 0]
        for row in range(start, end):
            if is_usual and -_TOO_MANY_DIGITS < digits[row] < _TOO_MANY_DIGITS:
                prices[row] = float(digits[row]) / power
            else:
                left_out.append(row)
    return left_out
