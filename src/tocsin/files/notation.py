"""How a column writes its numbers or its times. One value may be unclear, so the column decides."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from dateutil import parser as dateparser
from dateutil.tz import tzoffset

from tocsin.errors import Invalid
from tocsin.times import from_datetime, is_epoch_number

_SIGNS = re.compile(r"[$€£¥₹%]\s*|\s(?=[$€£¥₹%])")
_GROUP_MARK = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")  # noqa: RUF001
_FULL_WIDTH = {ord(c) + 0xFEE0: c for c in "0123456789.,+-$%"} | {0x2212: "-"}
_NUMBER_FORMS = {
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ".")}
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})(?!\d)")
_TWO_DIGITS_EACH = re.compile(r"\d\d-\d\d-\d\d(?!\d)")
# As epoch numbers these would be in the 1970s or centuries ahead.
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)(\d{4}|\d{6})?")
# JavaScript writes GMT+0200, which dateutil would read as POSIX does: two hours behind.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?$")


@dataclass
class _Column:
    """Gathers which of two readings a column's values allow."""

    chosen: str | None
    only: dict[str, tuple[int, str]] = field(default_factory=dict)  # a value with that one reading
    unclear: tuple[int, str] | None = None  # a value with both, and different

    def _note(self, readings: Collection[str], line: int, text: str) -> None:
        if len(readings) == 1:
            self.only.setdefault(next(iter(readings)), (line, text))
        elif readings and self.unclear is None:
            self.unclear = (line, text)

    def _settle(self, otherwise: str | None, question: str) -> None:
        if self.chosen is None and len(self.only) == 1:
            (self.chosen,) = self.only
        elif self.chosen is None and self.only:
            (line, text), (other_line, other) = self.only.values()
            raise Invalid(
                "invalid_file",
                f"{text!r} on line {line} and {other!r} on line {other_line} are written in "
                "different ways. Use one way for the whole column.",
            )
        elif self.chosen is None and self.unclear and otherwise is None:
            line, text = self.unclear
            raise Invalid(
                "invalid_file", f"{text!r} on line {line} can be read two ways. {question}"
            )
        self.chosen = self.chosen or otherwise


class NumberColumn(_Column):
    """`chosen` is the decimal mark."""

    def observe(self, value: object, line: int) -> None:
        if isinstance(value, str) and ("." in value or "," in value):
            self._note(_readings(value), line, value)

    def settle(self, separator: str | None) -> None:
        # 1.234 is plain unless semicolons hint at a decimal comma. 1,234 is never plain.
        is_plain = self.unclear is None or ("." in self.unclear[1] and separator != ";")
        self._settle("." if is_plain else None, "Give the decimal mark: --decimal . or --decimal ,")

    def plain(self, value: object) -> object:
        """The value as the API would take it. What is not a number is left as it is."""
        if not isinstance(value, str) or self.chosen is None:
            return value
        readings = _readings(value)
        if readings and self.chosen not in readings:
            raise Invalid(
                "invalid_file", f"{value!r} doesn't have {self.chosen!r} as decimal mark."
            )
        return readings.get(self.chosen, value)


@lru_cache(256)  # a price file repeats itself
def _readings(value: str) -> dict[str, str]:
    """The plain number that `value` is, for each decimal mark with which it is one."""
    text = _GROUP_MARK.sub("", _SIGNS.sub("", value.strip().translate(_FULL_WIDTH)))
    marks = (mark for mark, form in _NUMBER_FORMS.items() if form.fullmatch(text))
    return {mark: text.translate(_TO_PLAIN[mark]) for mark in marks}


@dataclass
class TimeColumn(_Column):
    """`chosen` is `dmy`, `mdy` or `ymd`, for dates in numbers that don't start with a full year."""

    zone: tzinfo = UTC

    def observe(self, value: object, line: int) -> None:
        if isinstance(value, str) and _TWO_DIGITS_EACH.match(value):
            self._note(["dmy", "mdy", "ymd"], line, value)
        elif isinstance(value, str) and (parts := _DAY_AND_MONTH.match(value)):
            first, second = int(parts[1]), int(parts[2])
            if first != second:
                months = {"dmy": second, "mdy": first}
                self._note([order for order, month in months.items() if month <= 12], line, value)

    def settle(self) -> None:
        self._settle(None, "Give the order: --date-order dmy, mdy or ymd")

    def plain(self, value: object) -> object:
        """The value as the API would take it."""
        if isinstance(value, str | int) and (compact := _COMPACT.fullmatch(str(value))):
            value = "T".join(filter(None, compact.groups()))
        elif not isinstance(value, str) or is_epoch_number(value):
            return value
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            moment = self._spelt_out(value)
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)

    def _spelt_out(self, text: str) -> datetime:
        order = self.chosen if _DAY_AND_MONTH.match(text) else None
        info = dateparser.parserinfo(dayfirst=order == "dmy", yearfirst=order == "ymd")
        readable = _NAMED_OFFSET.sub(r" \1", text[:100])
        with suppress(ValueError, OverflowError):
            # dateutil fills what is missing from a default. With two defaults, that shows.
            one, other = (
                dateparser.parse(readable, info, default=default, tzinfos=_offset)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
            )
            if one == other:
                from_datetime(one.replace(tzinfo=one.tzinfo or UTC))  # refuses a wild offset
                return one
        raise Invalid(
            "invalid_time",
            f"{text[:100]!r} is not a date and time that can be read. 2024-03-01T14:30:00Z is one.",
        )


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is None and name is not None:
        raise ValueError("an abbreviation such as CST stands for several zones")
    return None if seconds is None else tzoffset(name, seconds)
