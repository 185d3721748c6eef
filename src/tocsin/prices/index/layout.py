"""How the index is laid out in Redis. `lua/include/` holds the other half of each format.

The layout's version is in every key. A release that changes it finds no mark, and rebuilds.
"""

import re
from collections.abc import Iterable

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.prices.bands.records import Copies
from tocsin.prices.ids import LOW_MASK, AlertVersion, partition_of, slot_of
from tocsin.prices.records import PlacedRow, Placement, TickSettings
from tocsin.prices.rules import AlertType, Condition, Rule, beside
from tocsin.storage import owned
from tocsin.times import SECOND

VERSION = 1

# What a partition holds beside its symbols' sets. A rebuild spares `lease` and `audit`.
KEYS = {
    "mark": "hash: generation, state, server, builder, copies, entries, trimmed, horizon",
    "names": "hash: symbol to slot",
    "settings": "hash: slot to tick settings",
    "quotes": "string: a QUOTE for each slot",
    "zones": "string: a ZONE for each slot",
    "tokens": "list: the token, then those before it",
    "turn": "string, expiring: the one feeder that may write",
    "positions": "hash: source to the last record taken from it",
    "dirty": "set: pages of quotes changed since the last checkpoint",
    "dirty_quotes": "set: likewise, the offsets of those that were written one by one",
    "unfinished": "hash: slot to the rest of its path",
    "rules": "hash: member to rule, for recurring alerts",
    "seen": "sorted set: recent edits, by the entry that reported them",
    "stream": "stream: changes and checkpoints, on their way to SQL",
}
SETS = ("rising", "falling", "cooling")

# Times are doubles here, since that is all Lua can read.
_QUOTE_FIELDS = [("price", "<f8"), ("clock", "<f8"), ("seq", "<i8"), ("ticks", "<i8")]
QUOTE = np.dtype(_QUOTE_FIELDS)
ZONE = np.dtype([("falling", "<f8"), ("rising", "<f8"), ("cooling", "<f8")])
STEP = np.dtype([*_QUOTE_FIELDS, ("time", "<f8")])
BLOCK = np.dtype([("low", "<f8"), ("high", "<f8")])
BLOCK_STEPS = 32

Packed = NDArray[np.void]

_MEMBER = re.compile(r"(\d+)[abAB](\d+)\.(\d+)")


def key_prefix(partition: int) -> str:
    return f"tocsin:prices:{VERSION}:{{{partition}}}:"


def set_names(slots: Iterable[int]) -> list[str]:
    return [f"{name}:{slot}" for slot in slots for name in SETS]


def member(alert: Placement) -> str:
    """Up to 14 bytes fit Redis's smallest string: 99M owners, with 999 alerts each at version 9."""
    kind = "a" if alert.rule.condition == Condition.ABOVE else "b"
    kind = kind.upper() if alert.rule.recurring else kind
    return (
        f"{owned.owner_of(alert.alert_id)}{kind}{owned.number_of(alert.alert_id)}.{alert.version}"
    )


def read_members(text: str) -> list[AlertVersion]:
    return [
        AlertVersion(int(owner) << owned.COUNT_BITS | int(number), int(version))
        for owner, number, version in _MEMBER.findall(text)
    ]


def rule_text(rule: Rule) -> str:
    if not rule.recurring:
        return repr(rule.level)
    return f"{rule.level!r} {optional(rule.cooldown)} {optional(rule.retrace_level)}"


def placement_lines(placements: Iterable[Placement]) -> str:
    return "\n".join(
        f"{slot_of(alert.symbol_id)} {member(alert)} {alert.phase} "
        f"{optional(alert.cooldown_ends)} {rule_text(alert.rule)}"
        for alert in placements
    )


def row_lines(rows: Iterable[PlacedRow]) -> str:
    """What `placement_lines` gives, with no call to spare: a rebuild comes here for each alert."""
    lines = []
    for band_id, alert_id, version, phase, ends, condition, target, kind, seconds, retrace in rows:
        letter, direction = ("a", -1) if condition == "above" else ("b", 1)
        if kind == "one_shot":
            rule = repr(beside(target, direction))
        elif retrace is None and seconds is not None:
            letter, rule = letter.upper(), f"{beside(target, direction)!r} {seconds * SECOND} -"
        else:
            whole = Rule(Condition(condition), target, AlertType(kind), seconds, retrace)
            letter, rule = letter.upper(), rule_text(whole)
        lines.append(
            f"{band_id & LOW_MASK} {alert_id >> owned.COUNT_BITS}{letter}"
            f"{alert_id & owned.COUNT_MASK}.{version} {phase} {'-' if ends is None else ends} {rule}"
        )
    return "\n".join(lines)


def optional(number: float | None) -> str:
    return "-" if number is None else repr(number)


def settings_text(settings: TickSettings) -> str:
    if settings.version == 0:
        return ""
    return f"{settings.version} {int(settings.allow_non_positive)} {settings.currency or ''}"


def read_settings(stored: bytes | None) -> TickSettings:
    if stored is None:
        return TickSettings()
    version, allow_non_positive, currency = stored.decode().split(" ", 2)
    return TickSettings(int(version), currency or None, allow_non_positive == "1")


def copies_text(copies: Iterable[Copies], partition: int) -> bytes:
    own = [each for each in copies if partition_of(each.symbol_id) == partition]
    return msgspec.json.encode(own) if own else b""


def read_copies(text: bytes) -> list[Copies]:
    return msgspec.json.decode(text, type=list[Copies]) if text else []
