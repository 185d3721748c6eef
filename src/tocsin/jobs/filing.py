"""Where the index files a query, and where a posting looks for it.

A **feature** is something that a posting has: a word, a word of its title, two words in a row, a
facet's value. A query is filed under its place and the rarest feature that it needs. Its entry
carries short hashes of up to four more, so that most queries are ruled out without being read.

Everything here may give a false candidate, and must never lose a true one.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from struct import Struct
from zlib import crc32

import numpy as np

from tocsin.jobs.expressions import AllOf, AnyOf, Expression, Term, wanted_terms
from tocsin.jobs.postings import FACETS, Listing, Posting
from tocsin.jobs.query import Query
from tocsin.jobs.text import label

_HINTS = 4
_ENTRY = Struct(f"<Q{_HINTS}H")  # lua/job_file.lua has this size too
_ENTRIES = np.dtype([("query_id", "<u8"), ("hints", "<u2", _HINTS)])
_NO_HINT = 0
_MOST_PLACES = 10  # a query with more is filed under none, which bounds its entries

_ANYWHERE, _ANY_COUNTRY, _ANYTHING = "anywhere", "any country", "*"

Frequencies = Mapping[str, int]  # of features, in some postings
Need = list[str]  # features, one of which a posting must have


def features(posting: Posting) -> set[str]:
    """Those that a query may be filed under."""
    listing = posting.listing
    return {
        *posting.text.split(),
        *(f"title:{word}" for word in posting.title.split()),
        *(f"{name}:{label(value)}" for name in FACETS if (value := getattr(listing, name))),
        f"remote:{listing.remote}",
        _ANYTHING,
    }


def entries(query_id: int, query: Query, frequencies: Frequencies) -> Iterator[tuple[bytes, bytes]]:
    """Each shelf that the query goes on, and its entry there."""
    needs = [*_word_needs(query.keywords, frequencies), *_facet_needs(query)]
    anchors, *others = _rarest_first(needs, frequencies) or [[_ANYTHING]]
    certain = chain(_pairs_needed(query.keywords), (need[0] for need in others if len(need) == 1))
    hints = [*map(_hint, certain), *[_NO_HINT] * _HINTS][:_HINTS]
    entry = _ENTRY.pack(query_id, *hints)
    return ((shelf, entry) for shelf in _shelves(_places_asked(query), anchors))


def possible_shelves(query: Query) -> list[bytes]:
    """Wherever it may have been filed, whatever was rare at the time."""
    terms = () if query.keywords is None else wanted_terms(query.keywords)
    anchors = {_ANYTHING, *chain(*map(_features_of, terms), *_facet_needs(query))}
    return _shelves(_places_asked(query), anchors)


def packed_id(query_id: int) -> bytes:
    """How each of its entries begins."""
    return query_id.to_bytes(8, "little")


class Probe:
    """A posting's side of a lookup."""

    def __init__(self, posting: Posting) -> None:
        own = features(posting)
        self.shelves = _shelves(_places_offered(posting.listing), own)
        pairs = map(" ".join, pairwise(posting.text.split()))
        self._has = np.zeros(2**16, np.bool_)
        self._has[[_NO_HINT, *map(_hint, chain(own, pairs))]] = True

    def candidates(self, stocked: Mapping[bytes, bytes]) -> list[int]:
        """The ids of the queries on its shelves whose hints it has."""
        found = np.frombuffer(b"".join(filter(None, map(stocked.get, self.shelves))), _ENTRIES)
        for place in range(_HINTS):
            found = found[self._has[found["hints"][:, place]]]
        return list(set(found["query_id"].tolist()))


def _word_needs(expression: Expression | None, frequencies: Frequencies) -> list[Need]:
    match expression:
        case Term():
            return [[feature] for feature in _features_of(expression)]
        case AllOf():
            return [need for part in expression.parts for need in _word_needs(part, frequencies)]
        case AnyOf():
            ways = [_word_needs(part, frequencies) for part in expression.parts]
            if all(ways):
                return [[f for way in ways for f in _rarest_first(way, frequencies)[0]]]
    return []


def _features_of(term: Term) -> list[str]:
    return [f"title:{word}" if term.in_title else word for word in term.stems.split()]


def _facet_needs(query: Query) -> list[Need]:
    needs = [[f"{name}:{value}" for value in getattr(query, name)] for name in FACETS]
    remote = [] if query.remote is None else [f"remote:{query.remote}"]
    return list(filter(None, [*needs, remote]))


def _pairs_needed(expression: Expression | None) -> Iterator[str]:
    for part in expression.parts if isinstance(expression, AllOf) else [expression]:
        if isinstance(part, Term):
            yield from map(" ".join, pairwise(part.stems.split()))


def _rarest_first(needs: list[Need], frequencies: Frequencies) -> list[Need]:
    """Ties keep their order. So with no postings to go by, a word is taken before a facet."""
    return sorted(needs, key=lambda need: sum(frequencies.get(feature, 0) for feature in need))


def _places_asked(query: Query) -> list[str]:
    if 0 < len(query.city) <= _MOST_PLACES:
        return [f"city:{city}" for city in query.city]
    if 0 < len(query.country) <= _MOST_PLACES:
        # A posting that is open to every country can't look under each.
        return [_ANY_COUNTRY, *(f"country:{country}" for country in query.country)]
    return [_ANYWHERE]


def _places_offered(listing: Listing) -> set[str]:
    return {
        _ANYWHERE,
        *([_ANY_COUNTRY] if listing.is_worldwide else []),
        *(f"country:{place.country}" for place in listing.locations if place.country),
        *(f"city:{label(place.city)}" for place in listing.locations if place.city),
    }


def _shelves(places: Iterable[str], anchors: Iterable[str]) -> list[bytes]:
    """Hashes, so that no user's text is in a key. Two that collide only share a shelf."""
    ends = [crc32(anchor.encode()).to_bytes(4) for anchor in anchors]
    starts = [crc32(place.encode()).to_bytes(4) for place in places]
    return [start + end for start in starts for end in ends]


def _hint(feature: str) -> int:
    return crc32(feature.encode()) & 0xFFFF
