"""Takes job events. `_take` has the whole order of a posting's steps."""

from collections.abc import Sequence
from itertools import chain

from tocsin.jobs import versions
from tocsin.jobs.filing import Probe
from tocsin.jobs.index import JobIndex
from tocsin.jobs.keeper import Keeper
from tocsin.jobs.ledger import Hit, Ledger
from tocsin.jobs.postings import Posting
from tocsin.jobs.records import Job, JobEvent, Posted
from tocsin.jobs.store import jobs as job_store
from tocsin.jobs.store import postings as posting_store
from tocsin.jobs.store import queries as query_store
from tocsin.jobs.store.postings import NewPosting
from tocsin.storage.database import Database, Transaction
from tocsin.times import Clock

# One transaction's worth. On SQLite, everything else that writes waits for it.
EVENTS_PER_STEP = 100


class Matcher:
    def __init__(
        self, database: Database, index: JobIndex, keeper: Keeper, ledger: Ledger, clock: Clock
    ) -> None:
        self._database = database
        self._index = index
        self._keeper = keeper
        self._ledger = ledger
        self._clock = clock

    def take(self, events: Sequence[JobEvent]) -> list[bool]:
        """Records their matches. Returns whether each counted: one that is out of date doesn't."""
        arrived_at = self._clock()
        return [
            counted
            for first in range(0, len(events), EVENTS_PER_STEP)
            for counted in self._take(events[first : first + EVENTS_PER_STEP], arrived_at)
        ]

    def _take(self, events: Sequence[JobEvent], arrived_at: int) -> list[bool]:
        self._keeper.catch_up()
        # A version class, its text and its matches commit together. Otherwise the retry after a
        # crash would see no change, and match nothing.
        with self._database.write() as tx:
            jobs = job_store.lock(tx, {event.job_id for event in events})
            counted, news = _apply(jobs, events, arrived_at)
            job_store.save(tx, jobs.values())
            now = self._clock()
            self._ledger.record(tx, self.find(tx, posting_store.insert(tx, news, now)), now)
        return counted

    def find(self, tx: Transaction, posted: Sequence[Posted]) -> list[Hit]:
        """Each pair of one of these and a query that it matches."""
        if not posted:
            return []
        candidates = self._index.candidates([Probe(each.posting) for each in posted])
        queries = query_store.with_ids(tx, sorted(set(chain(*candidates))))
        return [
            Hit(query_id, query, each)
            for each, found in zip(posted, candidates, strict=True)
            for query_id in found
            if (query := queries.get(query_id)) is not None and query.matches(each.posting)
        ]


def _apply(
    jobs: dict[str, Job], events: Sequence[JobEvent], arrived_at: int
) -> tuple[list[bool], list[NewPosting]]:
    """Changes `jobs`. Returns whether each event counted, and each new version class."""
    counted, news = [], []
    for event in events:
        before = jobs[event.job_id]
        job = versions.after(before, event, arrived_at)
        counted.append(job is not None)
        jobs[event.job_id] = job = job or before
        if event.listing is not None and job.version_class > before.version_class:
            posting = Posting.of(event.listing, event.description)
            news.append(NewPosting(job.job_id, job.version_class, event.notify, posting))
    return counted, news
