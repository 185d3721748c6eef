"""The background roles. Any number of each may run at once."""

import gc
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from tocsin import loops
from tocsin.loops import Role
from tocsin.streams.consumer import Consumer
from tocsin.streams.job_events import JobEvents
from tocsin.streams.kinesis import Stream
from tocsin.streams.ticks import Ticks
from tocsin.wiring import Services

NAMES = (
    "recorder",
    "relay",
    "rebuilder",
    "upkeep",
    "scheduler",
    "reconciler",
    "dispatcher",
    "sender",
    "consumer",
)


def before_sending(services: Services) -> list[Role]:
    return [
        Role("recorder", services.recorder.step, idle_sec=0.1),
        Role("relay", services.relay.step, idle_sec=0.5),
        Role("relay", services.jobs.keeper.relay, idle_sec=1),
        Role("rebuilder", services.rebuilder.step, idle_sec=1),
        Role("rebuilder", services.jobs.keeper.mend, idle_sec=1),
        Role("upkeep", services.upkeep.step, idle_sec=1),
        Role("upkeep", services.purger.step, idle_sec=5),
        Role("scheduler", services.jobs.scheduler.step, idle_sec=0.5),
        Role("reconciler", services.jobs.reconciler.step, idle_sec=60),
    ]


def consumers(services: Services) -> Iterator[Consumer]:
    """One for each stream that the settings name."""
    settings = services.settings
    for name, setting, taker in (
        (settings.tick_stream, "TOCSIN_TICK_STREAM", Ticks(services.feeder)),
        (settings.job_stream, "TOCSIN_JOB_STREAM", JobEvents(services.jobs.matcher)),
    ):
        if name is not None:
            stream = Stream(name, setting)
            yield Consumer(stream, taker, services.shards, services.database, services.clock)


@contextmanager
def running(services: Services, names: Collection[str]) -> Iterator[None]:
    with ExitStack() as stack:
        roles = before_sending(services)
        if "dispatcher" in names or "sender" in names:
            from tocsin.post import open_post  # the providers' libraries are slow to import

            post = stack.enter_context(open_post(services))
            roles.append(Role("dispatcher", post.dispatcher.step, idle_sec=0.1))
            # A worker does its waiting on the queue.
            roles += [Role("sender", worker.step, idle_sec=0) for worker in post.workers.values()]
        if "consumer" in names:
            for consumer in consumers(services):
                stack.callback(consumer.close)
                # A shard may be read five times a second.
                roles.append(Role("consumer", consumer.step, idle_sec=0.25))
                roles.append(Role("consumer", consumer.tend, idle_sec=1))
        gc.freeze()  # or each full collection would walk all that has been imported
        stack.enter_context(loops.running(role for role in roles if role.name in names))
        yield
