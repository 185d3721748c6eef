"""What a digest says. It is worked out just before each attempt, from the jobs as they are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tocsin.delivery.digest import Digest, DigestKeys, Entry, Section, Where
from tocsin.jobs.postings import Listing, Place
from tocsin.jobs.query import Query, Search, in_words, labels_of, values_of
from tocsin.jobs.records import Frequency
from tocsin.jobs.store import digests as store
from tocsin.jobs.store.digests import Found, Heading
from tocsin.storage.database import Transaction
from tocsin.text import is_web_url

JOBS_PER_ALERT = 25
_PLACES_PER_ENTRY = 50


def read_digests(
    tx: Transaction, wanted: Sequence[DigestKeys], now: int, *, mails_per_day: int
) -> list[Digest | None]:
    """None for one that has nothing left in it."""
    keys = {(each.owner_id, number) for each in wanted for number in each.numbers}
    store.skip_unwanted_in(tx, keys, now)
    headings, contents = store.contents(tx, keys)
    return [
        _digest(
            (found for number in each.numbers for found in contents[each.owner_id, number]),
            headings,
            mails_per_day,
        )
        for each in wanted
    ]


def _digest(
    contents: Iterable[Found], headings: dict[int, Heading], mails_per_day: int
) -> Digest | None:
    by_alert: defaultdict[int, dict[str, Found]] = defaultdict(dict)
    for found in sorted(contents, key=lambda found: -found.posting_id):
        by_alert[found.alert_id].setdefault(found.job_id, found)

    sections, listed, vacancies = [], set[str](), set[str]()
    # A job that two alerts matched is listed once, under the narrower.
    for alert_id, jobs in sorted(by_alert.items(), key=lambda pair: (len(pair[1]), pair[0])):
        groups = _grouped(found for found in jobs.values() if found.job_id not in listed)
        shown = list(groups.values())[:JOBS_PER_ALERT]
        listed.update(found.job_id for clones in shown for found in clones)
        vacancies.update(groups)
        if shown:
            sections.append(_section(headings[alert_id], shown, len(groups), mails_per_day))
    return Digest(sections, len(vacancies)) if sections else None


def _grouped(jobs: Iterable[Found]) -> dict[str, list[Found]]:
    groups = defaultdict(list)
    for found in jobs:
        groups[found.clone_key or f"job {found.job_id}"].append(found)
    return groups


def _section(heading: Heading, shown: list[list[Found]], count: int, mails_per_day: int) -> Section:
    area = area_of(heading.search)
    is_immediate = heading.frequency == Frequency.IMMEDIATE
    return Section(
        heading.alert_id,
        heading.name or in_words(heading.search),
        [entry_for([found.listing for found in clones], area) for clones in shown],
        count,
        is_last_today=is_immediate and heading.mails_that_day >= mails_per_day,
    )


def area_of(search: Search) -> Query:
    return Query(country=tuple(values_of(search, "country")), city=labels_of(search, "city"))


def entry_for(clones: Sequence[Listing], area: Query) -> Entry:
    """With those of their places that are in `area`, each leading to its own job."""
    places: dict[str, str | None] = {}
    for listing in clones:
        if listing.is_worldwide and len(clones) > 1:
            places.setdefault("Anywhere", _link(listing))
        for place in filter(area.covers, listing.locations):
            places.setdefault(_name(place), _link(listing))
    first, shown = clones[0], sorted(places)[:_PLACES_PER_ENTRY]
    facts = [first.company, "Remote" if any(listing.remote for listing in clones) else None]
    has_one_page = len(set(places.values())) < 2
    return Entry(
        first.title,
        first.company,
        _link(first),
        facts=list(filter(None, [*facts, *shown] if has_one_page else facts)),
        own_pages=[] if has_one_page else [Where(name, places[name]) for name in shown],
        more_places=len(places) - len(shown),
    )


def _name(place: Place) -> str:
    return ", ".join(filter(None, (place.city, place.country)))


def _link(listing: Listing) -> str | None:
    return listing.url if is_web_url(listing.url) else None
