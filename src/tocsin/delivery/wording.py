"""What people read: a fire or a digest in words, and the short forms for SMS and push."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

from tocsin.delivery import limits
from tocsin.delivery.digest import Digest, Section
from tocsin.delivery.records import Event, EventType, Kind, Message
from tocsin.text import printable
from tocsin.times import MINUTE, parse_time, to_datetime

TEST = "This is a test. Your alerts will arrive here."

_NAME_LENGTH = 60
_SMS_LENGTH = 300  # two parts in the GSM alphabet
_PUSH_LENGTH = 300


@dataclass(frozen=True)
class Told:
    """A fire as its owner is told of it."""

    name: str
    condition: str
    crossed_price: str
    target_price: str
    currency: str | None
    when: str
    note: str | None
    url: str | None

    @classmethod
    def of(cls, event: Event, timezone: str) -> Self:
        fire = event.data
        return cls(
            name=clipped(one_line(event.title or "") or fire["symbol"], _NAME_LENGTH),
            condition=fire["condition"],
            crossed_price=fire["crossed_price"],
            target_price=fire["target_price"],
            currency=fire["currency"],
            when=local_time(parse_time(fire["fired_at"]), timezone),
            note=fire["note"],
            url=event.url,
        )

    @property
    def verb(self) -> str:
        return "rose" if self.condition == "above" else "fell"

    @property
    def price(self) -> str:
        return money(self.crossed_price, self.currency)

    @property
    def target(self) -> str:
        return money(self.target_price, self.currency)

    def headline(self, *, with_currency: bool = True) -> str:
        price, target = self.price, self.target
        if not with_currency:
            price, target = (text.partition(" ")[0] for text in (price, target))
        if price == target:
            return f"{self.name} {self.verb} to {price}, your target"
        return f"{self.name} {self.verb} to {price}, {self.condition} your {target}"


def in_order(message: Message) -> list[Event]:
    return sorted(message.events, key=lambda event: parse_time(event.timestamp))


def fires_in(message: Message) -> list[Told]:
    return [Told.of(event, message.timezone) for event in in_order(message)]


def subject(fires: Sequence[Told]) -> str:
    """The latest fire leads, since it has the price that is nearest to now."""
    more = f" (and {len(fires) - 1} more)" if len(fires) > 1 else ""
    return fires[-1].headline(with_currency=False) + more


def digest_subject(digest: Digest) -> str:
    section, job = digest.sections[0], digest.sections[0].entries[0]
    if digest.found > 1 and len(digest.sections) == 1:
        return f"{new_jobs(digest.found)} for {clipped(section.title, _NAME_LENGTH)}"
    company = f" at {clipped(job.company, _NAME_LENGTH)}" if job.company else ""
    more = f" and {digest.found - 1:,} more" if digest.found > 1 else ""
    return f"{new_jobs(digest.found)}: {clipped(job.title, _NAME_LENGTH)}{company}{more}"


def new_jobs(count: int) -> str:
    return "New job" if count == 1 else f"{count:,} new jobs"


def advice(section: Section) -> str:
    """For an alert that finds too much."""
    ceiling = "That is its last mail today: more jobs will come tomorrow. "
    return (
        f"This alert finds a lot. {ceiling if section.is_last_today else ''}"
        "To narrow it, add a city, a level, or a word that the title must have."
    )


def sms(message: Message) -> str:
    if message.events[0].type == EventType.CONFIRM:
        minutes = limits.GOOD_FOR[Kind.SMS] // MINUTE
        return f"Your Tocsin code is {message.to.secret}. It is good for {minutes} minutes."
    if message.events[0].type == EventType.TEST:
        return f"Tocsin: {TEST}"
    fires = fires_in(message)
    lines = [f"{fire.headline()} ({fire.when})." for fire in reversed(fires)]
    note = fires[0].note if len(fires) == 1 else None
    return _as_many_as_fit([f"Tocsin: {lines[0]}", *lines[1:]], note, _SMS_LENGTH)


def push(message: Message) -> tuple[str, str]:
    """The title and the body."""
    if message.events[0].type == EventType.TEST:
        return "Tocsin", TEST
    *earlier, last = fires_in(message)
    lines = [last.when, *(fire.headline() for fire in reversed(earlier))]
    return last.headline(), _as_many_as_fit(lines, None if earlier else last.note, _PUSH_LENGTH)


def _as_many_as_fit(lines: list[str], note: str | None, length: int) -> str:
    """The first line is never cut, and the others are there whole or counted."""
    text = lines[0]
    for shown, line in enumerate(lines[1:], 1):
        if len(f"{text}\n{line}\nAnd 999 more.") > length:
            return f"{text}\nAnd {len(lines) - shown} more."
        text += f"\n{line}"
    room = length - len(text) - 1
    return f"{text}\n{clipped(note, room)}" if note and room > 10 else text


def money(price: str, currency: str | None) -> str:
    """Every digit is kept. With a currency, 8.2 is written as people do: 8.20."""
    if currency is None:
        return price
    return f"{price}{'0' if price[-2:-1] == '.' else ''} {currency}"


def local_time(moment: int, timezone: str) -> str:
    local = to_datetime(moment).astimezone(ZoneInfo(timezone))
    zone = str(local.tzname())
    return f"{local.day} {local:%b %Y, %H:%M:%S} {zone if zone.isalpha() else f'UTC{zone}'}"


def one_line(text: str) -> str:
    """With nothing in it that a phone or a mail program would act on."""
    return " ".join(printable(text).split())


def clipped(text: str, length: int) -> str:
    line = one_line(text)
    return line if len(line) <= length else f"{line[: length - 3]}..."
