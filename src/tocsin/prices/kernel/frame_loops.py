"""The loops over a frame's names and columns. `frames.py` calls them, and judges what they find."""

from array import array
from typing import Literal

import cython

from tocsin.prices.rules.numbers import DIGITS
from tocsin.text import MAX_NAME_LENGTH

if not cython.compiled:
    from tocsin.prices.kernel.c_types import FloatView, IntView, i64

NO_SCALE = -1

_TOO_MANY_DIGITS = cython.declare(i64, 10**DIGITS)
_LONGEST_NAME = cython.declare(i64, MAX_NAME_LENGTH)
_GREATEST = cython.declare(i64, 2**63 - 1)
# Doubles hold these exactly, so dividing 15 digits by one rounds just as reading the decimal would.
_POWERS_OF_TEN = cython.declare(
    FloatView, memoryview(array("d", [float(f"1e{n}") for n in range(23)]))
)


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


def add_up(
    counts: IntView,
    digits: IntView,
    first_digits: IntView,
    digits_unit: i64,
    times: IntView,
    first_times: IntView,
    time_unit: i64,
    seqs: IntView,
    first_seqs: IntView,
    seq_unit: i64,
) -> tuple[int, int, int]:
    """Turns steps into values, in place. Returns the earliest and latest time, and the least seq.

    It takes the three columns at once, since most of its cost is in the ends of short runs.
    """
    earliest: i64 = first_times[0]
    latest: i64 = first_times[0]
    least_seq: i64 = first_seqs[0]
    end: i64 = 0
    for run in range(len(counts)):
        start, end = end, end + counts[run]
        price: i64 = first_digits[run]
        time: i64 = first_times[run]
        seq: i64 = first_seqs[run]
        digits[start] = times[start] = seqs[start] = 0
        for row in range(start, end):
            digits[row] = price = _wrapped(price + digits[row] * digits_unit)
            times[row] = time = _wrapped(time + times[row] * time_unit)
            seqs[row] = seq = _wrapped(seq + seqs[row] * seq_unit)
            earliest, latest, least_seq = (
                min(earliest, time),
                max(latest, time),
                min(least_seq, seq),
            )
    return earliest, latest, least_seq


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


def find_digits(prices: FloatView, counts: IntView, scales: IntView, digits: IntView) -> bool:
    """Gives each run the fewest decimal places that hold all of its prices in 15 digits.

    If there is no such scale it gets `NO_SCALE`. Returns whether every run has one.
    """
    all_fit = True
    end: i64 = 0
    for run in range(len(counts)):
        start, end = end, end + counts[run]
        scale: i64 = 0
        row: i64 = start
        while row < end and scale < len(_POWERS_OF_TEN):
            scaled: float = prices[row] * _POWERS_OF_TEN[scale]
            if not abs(scaled) < _TOO_MANY_DIGITS - 0.5:
                break
            nearest: i64 = int(scaled + (0.5 if scaled > 0 else -0.5))
            if float(nearest) / _POWERS_OF_TEN[scale] == prices[row]:
                digits[row] = nearest
                row += 1
            else:
                scale, row = scale + 1, start
        scales[run] = scale
        if row < end:
            scales[run], all_fit = NO_SCALE, False
    return all_fit


def find_steps(values: IntView, counts: IntView, firsts: IntView, steps: IntView) -> int:
    """Returns the steps' greatest common divisor."""
    unit: i64 = 0
    end: i64 = 0
    for run in range(len(counts)):
        start, end = end, end + counts[run]
        firsts[run], steps[start] = values[start], 0
        for row in range(start + 1, end):
            step: i64 = _wrapped(values[row] - values[row - 1])
            steps[row] = step
            if unit != 1:
                unit = _gcd(abs(step), unit) if step >= -_GREATEST else 1
    return max(unit, 1)


def width_for(values: IntView) -> Literal[1, 2, 4, 8]:
    """The fewest bytes that hold each of the values, with its sign."""
    bits: i64 = 0
    for row in range(len(values)):
        bits |= values[row] ^ values[row] >> 63  # a negative number's complement
    return 1 if bits >> 7 == 0 else 2 if bits >> 15 == 0 else 4 if bits >> 31 == 0 else 8


@cython.cfunc
def _gcd(one: i64, other: i64) -> i64:
    while other:
        one, other = other, one % other
    return one


def _wrapped(value: i64) -> i64:
    """Columns wrap at 64 bits, as C's integers do by themselves."""
    if not cython.compiled:
        value = (value + 2**63) % 2**64 - 2**63
    return value
