"""Works out how a column writes its numbers or its times.

One value may be ambiguous: `1,999` is about two thousand or about two, and `03/04/2024` is in March
or in April. But a column keeps to one notation, so `19,99` or `25/04/2024` in another row decides.

A column is therefore gone through twice. The first pass gives every value to `observe`. `settle`
then picks the notation, or raises an error that names the option to give. In the second pass,
`plain` converts each value.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache, partial

from dateutil import parser as dateparser
from dateutil.relativedelta import relativedelta
from dateutil.tz import tzoffset

from tocsin.errors import Invalid
from tocsin.files.units import PERCENT, split_unit
from tocsin.times import from_datetime, is_epoch_number

_ORDINARY = re.compile(r"[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?")  # its point can't mark thousands
_GROUP_MARK = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")  # noqa: RUF001
_DIGIT = re.compile(r"\d")
_NUMBER_FORMS = {
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ".")}
_USUALLY_WITH_A_POINT = (None, PERCENT, "USD", "GBP", "GBp")
# A date in numbers that doesn't start with a full year. A weekday or a clock may come before it.
_DAY_AND_MONTH = re.compile(
    r"(?P<before>(?:[^\W\d]+[.,]* )?(?:\d\d?:[\d:.]+(?: ?[AaPp][Mm])?,? )?)"
    r"(?P<a>\d\d?)(?:[/.-] ?| (?=\d\d? \d{4}))(?P<b>\d\d?)(?:[/.-] ?| (?=\d{4}))"
    r"(?P<c>\d{4}|\d\d)(?![\d:])\.?"
)
_YEAR_FIRST = re.compile(r"\D*\d{4}")
_CLOCK = re.compile(r"(?: (\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?))?")
_TWO_DIGITS_EACH = re.compile(r"\d\d-\d\d-\d\d(?!\d)")
# As epoch numbers these would be in the 1970s or centuries ahead.
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)(\d{4}|\d{6})?")
# JavaScript writes GMT+0200, which dateutil would read as POSIX does: two hours behind.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?$")
_DAY_NUMBER = re.compile(r"[1-7][0-9]{4}([.,][0-9]+)?")  # from 1927 to 2118
_DAY_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001
_CALENDAR = dateparser.parserinfo()
_THIS_YEAR = datetime.now(UTC).year


@dataclass
class _Column:
    """Collects the notations that a column's values allow. Examples are kept as (line, text)."""

    chosen: str | None
    only: dict[str, tuple[int, str]] = field(default_factory=dict)  # a value that proves each
    unclear: tuple[int, str] | None = None  # a value that means different things in each
    assumed: str | None = None  # the unclear value, if only a default decided it

    def _note(self, readings: Collection[str], line: int, text: str) -> None:
        if len(readings) == 1:
            self.only.setdefault(next(iter(readings)), (line, text))
        elif readings and self.unclear is None:
            self.unclear = (line, text)

    def default_to(self, reading: str | None) -> None:
        """Uses `reading` unless a value proves a notation: the option may be for another file."""
        if not self.only:
            self.chosen = reading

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
        elif self.chosen is None and self.unclear:
            self.assumed = self.unclear[1]
        self.chosen = self.chosen or otherwise


class NumberColumn(_Column):
    """`chosen` is the decimal mark."""

    def observe(self, value: object, line: int) -> None:
        if isinstance(value, str) and ("." in value or "," in value):
            readings = _readings(value)[0]
            if len(readings) > 1 and "," in value and self.unclear and "," not in self.unclear[1]:
                self.unclear = None  # a comma is the better example of ambiguity
            self._note(readings, line, value)

    def settle(self, separator: str | None) -> None:
        # 1.234 is taken to have a decimal point, unless semicolons or a currency hint at a decimal
        # comma. 1,234 is never guessed.
        text = self.unclear[1] if self.unclear else None
        assume_point = text is None or (
            "," not in text and separator != ";" and unit_of(text) in _USUALLY_WITH_A_POINT
        )
        self._settle(
            "." if assume_point else None, "Give the decimal mark: --decimal . or --decimal ,"
        )

    def plain(self, value: object, is_percent: bool = False) -> object:
        """The value as the API would take it. What is not a number is left as it is."""
        if not isinstance(value, str) or self.chosen is None:
            return value
        readings, unit = _readings(value)
        if unit and (unit == PERCENT) != is_percent:
            return value  # 5% is no price, and $5 no percentage
        if readings and self.chosen not in readings:
            raise Invalid(
                "invalid_file", f"{value!r} doesn't have {self.chosen!r} as decimal mark."
            )
        return readings.get(self.chosen, value)


@lru_cache(256)  # a price file repeats itself
def _readings(value: str) -> tuple[dict[str, str], str | None]:
    """The number that `value` means under each decimal mark that fits it, and its unit."""
    if _ORDINARY.fullmatch(value):
        return ({".": value} if "." in value else {".": value, ",": value}), None
    text, unit = split_unit(value)
    text = _GROUP_MARK.sub("", text)
    marks = (mark for mark, form in _NUMBER_FORMS.items() if form.fullmatch(text))
    readings = {mark: text.translate(_TO_PLAIN[mark]) for mark in marks if _DIGIT.search(text)}
    return readings, unit if readings else None


def rough_number(value: object) -> float | None:
    """One reading of a number, for guesses that are made before its column is settled."""
    if isinstance(value, str):
        readings = _readings(value)[0]
        return float(next(iter(readings.values()))) if readings else None
    return float(value) if isinstance(value, int | float | Decimal) else None


def unit_of(value: object) -> str | None:
    return _readings(value)[1] if isinstance(value, str) else None


def from_day_number(value: object) -> object:
    """Spells out a date that a spreadsheet saved as its number. Leaves anything else as it is."""
    if not isinstance(value, str) or not _DAY_NUMBER.fullmatch(value):
        return value
    return str(_DAY_ZERO + timedelta(seconds=round(Decimal(value.replace(",", ".")) * 86_400)))


@dataclass
class TimeColumn(_Column):
    """`chosen` is `dmy`, `mdy` or `ymd`, for dates in numbers that don't start with a full year."""

    zone: tzinfo = UTC
    is_past: bool = False  # if so, a two-digit year is never in the future
    # The first and last numbers of dates that may have their year at either end.
    _starts: set[int] = field(default_factory=set)
    _ends: set[int] = field(default_factory=set)

    def observe(self, value: object, line: int) -> None:
        if not isinstance(value, str) or not (date := _DAY_AND_MONTH.match(value)):
            return
        first, second, last = map(int, date.group("a", "b", "c"))
        if _TWO_DIGITS_EACH.match(value, date.start("a")):
            self._note(["dmy", "mdy", "ymd"], line, value)
            return
        if len(date["a"]) == len(date["c"]) and second <= 12 and 1 <= last <= 31:
            self._starts.add(first)
            self._ends.add(last)
        if first != second:
            months = {"dmy": second, "mdy": first}
            self._note([order for order, month in months.items() if month <= 12], line, value)

    def settle(self, otherwise: str | None = None) -> None:
        if len(self._ends) > len(self._starts) and "dmy" in self.only:
            # As in 24/03/01 and 24/03/02: what would be the year changes more than the day.
            self.unclear, self.only, otherwise = self.only["dmy"], {}, None
        self._settle(
            otherwise if self.unclear else None, "Give the order: --date-order dmy, mdy or ymd"
        )

    def plain(self, value: object) -> object:
        """The value as the API would take it."""
        if isinstance(value, str | int) and (compact := _COMPACT.fullmatch(str(value))):
            value = "T".join(filter(None, compact.groups()))
        elif not isinstance(value, str) or is_epoch_number(value):
            return value
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            moment = _parse_free_form(value[:100], self.chosen)
            if self.is_past and moment.year > _THIS_YEAR and str(moment.year) not in value:
                moment -= relativedelta(years=100)
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)


@lru_cache(16_384)  # decades of days
def _parse_free_form(text: str, order: str | None) -> datetime:
    with suppress(ValueError, OverflowError):
        if not (date := _DAY_AND_MONTH.match(text)):
            return _parsed(text, order)
        day, after = _day(date, order), text[date.end() :]
        if not date["before"] and (clock := _CLOCK.fullmatch(after)):
            # The spelling of most large files, many times faster than dateutil reads it.
            since = time.fromisoformat(f"{clock[1] or 0:0>2}{clock[2] or ''}")
            return datetime.combine(day, since)
        return _parsed(f"{day:%Y-%m-%d} {date['before']}{after.removeprefix('T')}", None)
    raise Invalid(
        "invalid_time",
        f"{text!r} is not a date and time that can be read. 2024-03-01T14:30:00Z is one.",
    )


def _day(date: re.Match[str], order: str | None) -> datetime:
    """Applies the column's order strictly. dateutil would swap day and month to make a date."""
    parts = dict(zip(order or "mdy", map(int, date.group("a", "b", "c")), strict=True))
    return datetime(_CALENDAR.convertyear(parts["y"]), parts["m"], parts["d"])  # noqa: DTZ001


def _parsed(text: str, order: str | None) -> datetime:
    """Parses twice, with different defaults, to catch dateutil guessing at a missing part."""
    readable = _NAMED_OFFSET.sub(r" \1", text)
    parse = partial(dateparser.parse, readable, tzinfos=_offset, yearfirst=order == "ymd")
    may_swap = order != "ymd" and not _YEAR_FIRST.match(text)
    moment = parse(default=datetime(2000, 1, 1))  # noqa: DTZ001
    if moment != parse(default=datetime(2004, 3, 3), dayfirst=may_swap):  # noqa: DTZ001
        raise ValueError("it has more than one reading")
    from_datetime(moment.replace(tzinfo=moment.tzinfo or UTC))  # raises on an impossible offset
    return moment


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is None and name is not None:
        raise ValueError("an abbreviation such as CST stands for several zones")
    return None if seconds is None else tzoffset(name, seconds)
