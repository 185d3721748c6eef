"""Notices rows of different things that would be read as the prices of one symbol.

In a shop's list, `Kettle,20` and then `Television,900` would be a rise that fires `above 500`.
The sign is a column that isn't read, and changes along with the price. Since a trade's side or a
remark does that too, it takes more: see `_is_another_thing`.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from tocsin.errors import Invalid
from tocsin.files.chunks import Chunk
from tocsin.files.header import normalize_heading
from tocsin.files.notation import rough_number
from tocsin.files.table import UNUSED, Row
from tocsin.prices.files.columns import NAMES

MIXED_ROWS = "mixed_rows"

_JUMP = 1.2  # the ratio of two prices that is too much for one step
_MAX_COLUMNS_NAMED = 3  # in the advice
# Headings of columns that say what a row is about. The best for a symbol are first.
_IDENTIFYING = [
    re.compile(f"({words})(name|id|code|number|no)?")
    for words in (
        "symbol|ticker",
        "name|title|product|item|article|artikel|produkt|produit|producto|bezeichnung|nom|nombre",
        "instrument|security|company|fund|asset|coin|pair|contract|commodity|model",
        "sku|asin|isin|cusip|ean|upc|gtin|wkn",
        "series|variant|colou?r|strike|expiry",
        "store|shop|retailer|url",
    )
]
_OF_NO_INTEREST = frozenset([*NAMES.values(), "volume", "Volume"])
_NO_TIME = (None, None, None)


class SeriesCheck:
    """Compares each row with the one before it of the same symbol."""

    def __init__(self, columns: Mapping[str, str], *, is_live: bool = False) -> None:
        self._symbol_column = columns.get("symbol")
        self._is_live = is_live  # and so rows with no time are of different times
        self._latest: dict[str | None, tuple[int, Row]] = {}  # by symbol, with its line
        self._changes: Counter[str] = Counter()  # how often each column showed another thing
        self._example = ""

    def observe(self, chunk: Chunk, prices_in: Callable[[Row], Sequence[str]]) -> None:
        """`prices_in` gives the fields that a row's prices are read from."""
        if not _OF_NO_INTEREST.issuperset(chunk.fields()):
            for row, line in zip(chunk.rows(), chunk.lines, strict=True):
                self._compare(row, line, prices_in(row))

    def _compare(self, row: Row, line: int, prices: Sequence[str]) -> None:
        if _OF_NO_INTEREST.issuperset(row) or prices[-1] not in row:
            return
        symbol = str(row["symbol"]) if "symbol" in row else None
        line_before, before = self._latest.get(symbol) or (line, row)
        changed = [
            name
            for name in row
            if name not in _OF_NO_INTEREST
            and before.get(name, row[name]) != row[name]
            and self._is_another_thing(name, before, row, prices)
        ]
        if changed:
            if not self._changes:
                name = min(changed, key=_rank)
                one, other = (repr(str(each[name])[:60]) for each in (before, row))
                where = f"{one} on line {line_before} and {other} on line {line}"
                self._example = f"{name.removeprefix(UNUSED)} is {where}"
            self._changes.update(name.removeprefix(UNUSED) for name in changed)
        if not (changed and self._is_live):  # where the row is refused, and the next goes on
            self._latest[symbol] = line, row

    def check(self, symbol_heading: str | None) -> None:
        """Raises if the rows since the last call showed several things under one symbol."""
        changes, self._changes = self._changes, Counter()
        if not changes:
            return
        # Of columns that change together, such as a name and a URL, one is enough.
        by_count = {changes[name]: name for name in sorted(changes, key=_rank, reverse=True)}
        telling = sorted(by_count.values(), key=_rank)[:_MAX_COLUMNS_NAMED]
        joined = "+".join(filter(None, [self._symbol_column or symbol_heading, *telling]))
        option = f"symbol={joined}" if re.fullmatch(r"[\w+.@-]+", joined) else f'"symbol={joined}"'
        raise Invalid(
            MIXED_ROWS,
            f"Rows of different things would be read as one symbol's prices: {self._example}. "
            f"Which column tells them apart? It seems to be --column {option} (or give "
            "--one-series, if they are prices of one thing).",
        )

    def _is_another_thing(self, name: str, before: Row, row: Row, prices: Sequence[str]) -> bool:
        """Whether column `name`, which differs between the rows, shows them to be of two things."""
        time = _time_of(row)
        is_timed, has_symbol = time != _NO_TIME, "symbol" in row
        is_same_time = time == _time_of(before) and (is_timed or not self._is_live)
        step = before.get(prices[-1]), row[prices[-1]]
        if _rank(name) < len(_IDENTIFYING):
            # A symbol may be renamed as time goes on, but its price then stays much the same.
            is_unnamed_list = not has_symbol and not self._is_live
            is_sign = is_same_time or is_unnamed_list or _jumps(*step)
            return is_sign and isinstance(row[name], str | int)
        if not is_same_time or (has_symbol and not is_timed) or not _is_text(row[name]):
            return False
        return (len(prices) > 1 and is_timed) or _jumps(*step)


def _time_of(row: Row) -> tuple[object, ...]:
    return row.get("ts"), row.get("date"), row.get("time")


def _is_text(cell: object) -> bool:
    """Whether it is words, and not a number or a date."""
    return isinstance(cell, str) and cell[:1].isalpha() and rough_number(cell) is None


@lru_cache(256)
def _rank(heading: str) -> int:
    name = normalize_heading(heading.removeprefix(UNUSED))
    found = (n for n, words in enumerate(_IDENTIFYING) if words.fullmatch(name))
    return next(found, len(_IDENTIFYING))


def _jumps(one: object, other: object) -> bool:
    if (first := rough_number(one)) is None or (second := rough_number(other)) is None:
        return False
    return abs(first) > _JUMP * abs(second) or abs(second) > _JUMP * abs(first)
