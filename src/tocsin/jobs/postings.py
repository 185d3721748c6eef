"""A job as its sender gives it, and as it is matched."""

from hashlib import blake2b
from typing import Self

import msgspec

from tocsin.jobs.markup import plain_text
from tocsin.jobs.text import label, stems

# Those with one value to a job. `remote`, `country` and `city` have rules of their own.
FACETS = ("company", "team", "level")

# Over twice what the longest description gives, unless NFKC makes whole phrases of its letters.
_LONGEST_TEXT = 500_000


class Place(msgspec.Struct, frozen=True):
    country: str | None = None  # its ISO 3166 code, if it has one
    city: str | None = None


class Listing(msgspec.Struct, frozen=True):
    """What people are shown of a job. Stored as JSON, so a new field needs a default."""

    title: str
    company: str | None = None
    url: str | None = None
    locations: tuple[Place, ...] = ()
    level: str | None = None
    remote: bool = False
    team: str | None = None

    @property
    def is_worldwide(self) -> bool:
        return self.remote and not self.locations

    def essence(self) -> tuple[object, ...]:
        """What can't change without making it another job to whoever is looking."""
        places = {(label(p.country or ""), label(p.city or "")) for p in self.locations}
        return label(self.title), places, self.remote, label(self.level or "")


class Posting(msgspec.Struct, frozen=True):
    """One version class of a job, analysed. Stored as JSON too."""

    listing: Listing
    title: str  # its stems
    text: str  # those of the title and the description, parted so that no phrase spans both

    @classmethod
    def of(cls, listing: Listing, description: str) -> Self:
        title = stems(listing.title)
        return cls(listing, title, f"{title}|{stems(plain_text(description))}"[:_LONGEST_TEXT])


def clone_key(listing: Listing, description: str) -> str | None:
    """The same for one vacancy that is posted once for each city. With no text, nobody can tell."""
    if not (text := description.split()):
        return None
    labels = (label(each or "") for each in (listing.company, listing.title, listing.level))
    whole = "\n".join([*labels, *text])
    return blake2b(whole.encode(errors="replace"), digest_size=12).hexdigest()
