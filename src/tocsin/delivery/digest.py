"""A digest of jobs, as it is written out. Its delivery holds only its number, until it is sent."""

from typing import NamedTuple


class DigestKeys(NamedTuple):
    """Several, where quiet hours have held digests back and they share a mail."""

    owner_id: int
    numbers: list[int]


class Where(NamedTuple):
    name: str
    url: str | None


class Entry(NamedTuple):
    """A job, or all its clones."""

    title: str
    company: str | None
    url: str | None
    places: list[Where]
    more_places: int
    remote: bool

    @property
    def has_many_links(self) -> bool:
        return len({place.url for place in self.places}) > 1


class Section(NamedTuple):
    alert_id: int
    title: str
    entries: list[Entry]
    found: int  # with those that are not listed
    is_last_today: bool  # its alert has reached its daily ceiling

    @property
    def is_cut(self) -> bool:
        return self.found > len(self.entries)


class Digest(NamedTuple):
    sections: list[Section]
    found: int
