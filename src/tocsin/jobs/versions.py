"""What an event does to a job."""

from dataclasses import replace

from tocsin.jobs.postings import clone_key
from tocsin.jobs.records import Job, JobEvent


def after(job: Job, event: JobEvent, now: int) -> Job | None:
    """None if the event is older than what is stored."""
    updated_at = now if event.updated_at is None else event.updated_at
    if updated_at < job.updated_at:
        return None
    if event.listing is None:
        # For an unknown job this is a tombstone, which a creation that comes late can't undo.
        return replace(job, is_closed=True, updated_at=updated_at)

    is_news = (
        job.is_closed or job.listing is None or job.listing.essence() != event.listing.essence()
    )
    return Job(
        job.job_id,
        job.version_class + is_news,
        is_closed=False,
        updated_at=updated_at,
        expires_at=event.expires_at,
        clone_key=clone_key(event.listing, event.description),
        listing=event.listing,
    )
