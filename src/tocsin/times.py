"""Times. Inside Tocsin, and in its stores, a time is whole microseconds since the Unix epoch."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tocsin.errors import Invalid

Clock = Callable[[], int]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EPOCH_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?", re.ASCII)


def now() -> int:
    return time.time_ns() // 1000


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _MICROSECOND


# A double holds every microsecond from here until 2255, and Lua has only doubles.
EARLIEST = from_datetime(datetime(1700, 1, 1, tzinfo=UTC))
LATEST = from_datetime(datetime.max.replace(tzinfo=UTC))


def parse_time(value: object) -> int:
    """Reads RFC 3339 with an offset, or an epoch number in seconds, ms, µs or ns."""
    if isinstance(value, str):
        moment = _from_epoch(Decimal(value)) if is_epoch_number(value) else _from_text(value)
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        moment = _from_epoch(value if isinstance(value, int) else Decimal(str(value)))
    elif isinstance(value, datetime) and value.tzinfo is not None:
        moment = from_datetime(value)
    else:
        moment = None
    if moment is None or not EARLIEST <= moment <= LATEST:
        raise Invalid(
            "invalid_time", "A time is RFC 3339 with an offset, or epoch seconds, ms, µs or ns."
        )
    return moment


def is_epoch_number(text: str) -> bool:
    return _EPOCH_NUMBER.fullmatch(text) is not None


def _from_text(text: str) -> int | None:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    return from_datetime(moment) if moment.tzinfo else None


def _from_epoch(number: int | Decimal) -> int | None:
    if (isinstance(number, Decimal) and not number.is_finite()) or not -(10**21) < number < 10**21:
        return None
    size = abs(int(number))
    if size < 10**11:
        return int(number * SECOND)
    if size < 10**14:
        return int(number * 1000)
    return int(number if size < 10**17 else number // 1000)


def format_time(moment: int) -> str:
    """RFC 3339 in UTC, with as much of a fraction as the time has."""
    precision = (
        "microseconds" if moment % 1000 else "milliseconds" if moment % SECOND else "seconds"
    )
    return to_datetime(moment).isoformat(timespec=precision).replace("+00:00", "Z")
