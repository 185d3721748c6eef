"""The fault simulation of world.py. A failure's name has its seed; `--seeds N` tries more."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import pytest

from tests.faults.injector import FAULTS
from tests.faults.jobs import Jobs
from tests.faults.prices import ExtraFire, MissedFire, Prices
from tests.harness import flush, on
from tocsin.prices.kernel.ingest_batch import IngestBatch
from tocsin.prices.recovery.stream_replay import StreamReplay, _Edits
from tocsin.prices.store import quotes

pytestmark = on("servers")

STEPS = 150
SHARED = {
    *FAULTS,
    *("batch repeated", "batch recut", "shard split", "message repeated"),
    *("provider's timeout after", "provider's timeout before", "provider's refusal"),
}
OWN = {
    Prices: {
        "fired",
        "fire voided",
        "ticks while Redis was lost",
        "edit while Redis was lost",
        "moved to another band",
        "spilled",
        "split retried",
    },
    Jobs: {"matched", "mailed"},
}


@pytest.mark.parametrize("world", [Prices, Jobs])
def test_nothing_is_missed_or_doubled(settings, world, seed, record_property, monkeypatch):
    print(f"Seed {seed}")
    if seed % 2:  # the world has too few symbols to fill a page
        monkeypatch.setattr(quotes, "PAGED_FROM", 1)
    record_property("happened", dict(+world(settings, seed).run(STEPS)))


@pytest.fixture
def simulate(settings, database_pool):
    """Runs a world on empty stores, and returns what happened."""

    def run(world, seed):
        flush(settings.redis_url)
        with database_pool.migrated() as url:
            return world(replace(settings, database_url=url), seed).run(STEPS)

    return run


@pytest.mark.full_tier  # it checks the simulation, and needs many runs of it
@pytest.mark.parametrize("world", [Prices, Jobs])
def test_every_kind_of_fault_really_happens(simulate, world):
    missing, happened = SHARED | OWN[world], Counter()
    for seed in range(1000, 1030):
        happened += simulate(world, seed)
        if missing <= happened.keys():
            return
    pytest.fail(f"These never happened: {missing - happened.keys()}")


class Bug(NamedTuple):
    owner: type
    method: str
    replacement: Callable
    caught_as: type[AssertionError]
    first_seed: int  # one that has caught it before. Later ones are tried if it no longer does.


BUGS = {
    "no stream replay": Bug(StreamReplay, "run", lambda *_: None, MissedFire, 1),
    "ticks of one instant are replayed twice": Bug(
        IngestBatch, "mark_stale", lambda batch, _rows: batch, ExtraFire, 6
    ),
    "edits are replayed after the ticks": Bug(_Edits, "made_by", lambda *_: [], MissedFire, 0),
}


def first_seed_to_catch(bug, simulate):
    """A failure of any check but those of the fires is raised, and so fails the test."""
    for seed in range(bug.first_seed, 100):
        try:
            simulate(Prices, seed)
        except (MissedFire, ExtraFire) as failure:
            if isinstance(failure, bug.caught_as):
                return seed
    return pytest.fail(f"No seed gave a {bug.caught_as.__name__}")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught_by_the_check_that_is_meant_for_it(simulate, bug):
    with mock.patch.object(bug.owner, bug.method, bug.replacement):
        seed = first_seed_to_catch(bug, simulate)
    print(f"Seed {seed}")
    simulate(Prices, seed)  # it passes without the bug, so the bug is what was caught
