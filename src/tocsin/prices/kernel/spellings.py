"""Quick readings of the usual spellings of prices and times.

`parse_price` and `parse_time` define what a price and a time are. They work in `Decimal` and
`datetime`, and take over a microsecond each. But nearly every feed spells them in one of a few
ways, such as `167.57` and `2013-10-07T13:30:00.125Z`, which need only a little arithmetic.

A quick reading never refuses a value. It either gives exactly what the general function would, or
gives -1 to say that it is unsure, and then the general function decides. So none reads a number
below 0. Text is given as `data[start:end]`, which lets JSON be read where it lies.
"""

import cython

if not cython.compiled:
    from tocsin.prices.kernel.c_types import i64

_UNSURE = cython.declare(i64, -1)

_E11 = cython.declare(i64, 10**11)
_E14 = cython.declare(i64, 10**14)
_E17 = cython.declare(i64, 10**17)


def price_of_text(data: bytes, start: i64, end: i64) -> float:
    """Reads digits, with or without a point, and rounds them to 15, half to even.

    The digits and the power of ten are both exact as doubles, so dividing them gives the double
    that is nearest to the decimal.
    """
    digits: i64 = 0
    divisor = 1.0
    has_point = has_digit = False
    first_dropped: i64 = -1
    is_rest_zero = True
    for place in range(start, end):
        digit: i64 = data[place] - ord("0")
        if not 0 <= digit <= 9:
            if has_point or data[place] != ord("."):
                return _UNSURE
            has_point = True
        elif digits < _E14:
            digits, has_digit = 10 * digits + digit, True
            if has_point:
                divisor *= 10
        elif not has_point:
            return _UNSURE
        elif first_dropped < 0:
            first_dropped = digit
        elif digit:
            is_rest_zero = False
    if first_dropped > 5 or (first_dropped == 5 and (digits % 2 == 1 or not is_rest_zero)):
        digits += 1
    return digits / divisor if has_digit and divisor <= 1e22 else _UNSURE


def price_of_float(value: float) -> float:
    """Rounds the float's `repr` to 15 digits, without making the `repr`.

    Scaled to 15 whole digits, the float differs from its `repr` by two roundings, each of at most
    1.12e-16 of its size. So they round alike, unless they are that near to a half.
    """
    if not 1e-7 <= value < 1e15:
        return _UNSURE
    scale = 1.0
    while value * (scale * 10) < 1e15:
        scale *= 10
    scaled = value * scale
    digits: i64 = int(scaled + 0.5)
    return digits / scale if abs(scaled - digits) < 0.5 - scaled * 2.3e-16 else _UNSURE


def whole_of_text(data: bytes, start: i64, end: i64) -> i64:
    """Reads 1 to 19 digits."""
    if not 0 < end - start <= 19:
        return _UNSURE
    whole: i64 = 0
    for place in range(start, end):
        digit: i64 = data[place] - ord("0")
        if not 0 <= digit <= 9 or whole >= 9 * _E17:  # or it might not fit in 63 bits
            return _UNSURE
        whole = 10 * whole + digit
    return whole


def time_of_text(data: bytes, start: i64, end: i64) -> i64:
    """Reads RFC 3339, or an epoch number."""
    if end - start >= 20 and data[start + 4] == ord("-"):
        return _time_of_rfc3339(data, start, end)
    if end - start > 28:  # past which `Decimal` rounds
        return _UNSURE
    point: i64 = start
    while point < end and data[point] != ord("."):
        point += 1
    whole, millionths = whole_of_text(data, start, point), _millionths(data, point, end)
    return _UNSURE if _UNSURE in (whole, millionths) else time_of_epoch(whole, millionths)


def time_of_epoch(whole: i64, millionths: i64) -> i64:
    """The number's size tells its unit: seconds, ms, µs or ns."""
    if whole < _E11:
        return whole * 1_000_000 + millionths
    if whole < _E14:
        return whole * 1000 + millionths // 1000
    return whole if whole < _E17 else whole // 1000


def time_of_seconds(value: float) -> i64:
    """Cuts the float's `repr` off at the microsecond, without making the `repr`.

    In this range each microsecond has a double of its own. If the float is one of those, that is
    its `repr`. If not, it lies between the same two microseconds as its `repr` does.
    """
    if not 1 <= value < 4e9:
        return _UNSURE
    nearest: i64 = int(value * 1e6 + 0.5)
    return nearest - 1 if nearest / 1e6 > value else nearest


@cython.cfunc
def _time_of_rfc3339(data: bytes, start: i64, end: i64) -> i64:
    """Reads `2013-10-07T09:30:00.125-04:00`. The fraction is optional, and the offset may be Z."""
    zone: i64 = end - 1
    offset: i64 = 0  # in minutes east of UTC
    if data[zone] != ord("Z"):
        zone = end - 6
        offset = _minutes(data, zone + 1)
        if offset == _UNSURE or data[zone] not in b"+-" or zone < start + 19:
            return _UNSURE
        if data[zone] == ord("-"):
            offset = -offset
    if data[start + 10] not in b"T " or data[start + 16] != ord(":"):
        return _UNSURE

    days, minutes = _days_since_1970(data, start), _minutes(data, start + 11)
    seconds, millionths = _two_digits(data, start + 17), _millionths(data, start + 19, zone)
    if _UNSURE in (days, minutes, seconds, millionths) or seconds >= 60:
        return _UNSURE
    return ((days * 1440 + minutes - offset) * 60 + seconds) * 1_000_000 + millionths


@cython.cfunc
def _days_since_1970(data: bytes, start: i64) -> i64:
    """Reads `2013-10-07`, in those years in which every fourth is a leap year."""
    century, rest = _two_digits(data, start), _two_digits(data, start + 2)
    month, day = _two_digits(data, start + 5), _two_digits(data, start + 8)
    year = 100 * century + rest
    if rest == _UNSURE or data[start + 7] != ord("-"):
        return _UNSURE
    if not (1970 < year < 2100 and 1 <= month <= 12 and day >= 1):
        return _UNSURE
    first = _days_before(year, month)
    return first + day - 1 if day <= 28 or day <= _days_before(year, month + 1) - first else _UNSURE


@cython.cfunc
def _days_before(year: i64, month: i64) -> i64:
    # Years are counted from March, so that a leap day comes last. Then any five months in a row
    # have 153 days. 1 March 1968 is 671 days before 1970.
    months = (year - 1968) * 12 + month - 3
    return months // 12 * 1461 // 4 + (months % 12 * 153 + 2) // 5 - 671


@cython.cfunc
@cython.inline
def _minutes(data: bytes, start: i64) -> i64:
    """Reads `09:30`."""
    hours, minutes = _two_digits(data, start), _two_digits(data, start + 3)
    is_valid = 0 <= hours < 24 and data[start + 2] == ord(":") and 0 <= minutes < 60
    return hours * 60 + minutes if is_valid else _UNSURE


@cython.cfunc
@cython.inline
def _two_digits(data: bytes, start: i64) -> i64:
    tens: i64 = data[start] - ord("0")
    ones: i64 = data[start + 1] - ord("0")
    return 10 * tens + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else _UNSURE


@cython.cfunc
def _millionths(data: bytes, point: i64, end: i64) -> i64:
    """Reads nothing, or a point and some digits, of which those past the sixth are dropped."""
    if point == end:
        return 0
    if data[point] != ord(".") or point + 1 == end:
        return _UNSURE
    millionths: i64 = 0
    for place in range(point + 1, max(end, point + 7)):
        digit: i64 = data[place] - ord("0") if place < end else 0
        if not 0 <= digit <= 9:
            return _UNSURE
        if place < point + 7:
            millionths = 10 * millionths + digit
    return millionths
