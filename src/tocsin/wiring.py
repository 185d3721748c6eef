"""Builds the services. Every entry point starts here."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from tocsin import times
from tocsin.delivery.channels import Channels
from tocsin.delivery.consent import Consent
from tocsin.delivery.deliveries import Deliveries
from tocsin.delivery.feedback import Feedback
from tocsin.delivery.links import Links
from tocsin.delivery.networks import Reach
from tocsin.delivery.offer import offered
from tocsin.errors import Misconfigured
from tocsin.people import People
from tocsin.prices.alerts import Alerts
from tocsin.prices.announcer import Announcer
from tocsin.prices.directory import Directory
from tocsin.prices.feeder import Feeder
from tocsin.prices.index.partition import Index, Limits
from tocsin.prices.intake import Intake
from tocsin.prices.rebuilder import Rebuilder
from tocsin.prices.recorder import Recorder
from tocsin.prices.relay import Relay
from tocsin.prices.symbols import Symbols
from tocsin.prices.upkeep import Upkeep
from tocsin.settings import MIN_SECRET_LENGTH, Settings
from tocsin.storage.database import Database
from tocsin.storage.folder import DataFolder
from tocsin.storage.migrate import StoreInfo, open_store
from tocsin.storage.redis import Redis


@dataclass(frozen=True)
class Services:
    settings: Settings
    clock: times.Clock
    database: Database
    redis: Redis
    index: Index
    alerts: Alerts
    symbols: Symbols
    feeder: Feeder
    intake: Intake
    recorder: Recorder
    relay: Relay
    rebuilder: Rebuilder
    upkeep: Upkeep
    people: People
    channels: Channels
    consent: Consent
    deliveries: Deliveries
    feedback: Feedback
    links: Links


@contextmanager
def open_services(
    settings: Settings, clock: times.Clock = times.now, limits: Limits | None = None
) -> Iterator[Services]:
    """In embedded mode this locks the data folder, upgrades the schema and builds the index."""
    with ExitStack() as stack:
        if settings.embedded:
            stack.enter_context(DataFolder(settings.data_dir).locked())
        database = stack.enter_context(closing(_database(settings)))
        store = open_store(database, settings.partitions, upgrade=settings.embedded)
        redis = stack.enter_context(closing(Redis(settings.redis_url)))
        index = Index(redis, store.partitions, limits or Limits())

        announcer = Announcer(has_topic=settings.topic_arn is not None)
        recorder = Recorder(database, index, announcer, clock, store.store_id)
        relay = Relay(database, index, clock)
        symbols = Symbols(database, relay, clock, store.partitions)
        feeder = Feeder(index, Directory(index, symbols))
        services = Services(
            settings=settings,
            clock=clock,
            database=database,
            redis=redis,
            index=index,
            alerts=Alerts(database, relay, recorder, clock, settings.alert_cap),
            symbols=symbols,
            feeder=feeder,
            intake=Intake(index, feeder, recorder, clock),
            recorder=recorder,
            relay=relay,
            rebuilder=Rebuilder(database, index, recorder, relay, clock),
            upkeep=Upkeep(database, index, clock),
            people=People(database, relay, clock),
            channels=Channels(database, clock, Reach(settings.webhook_allow), offered(settings)),
            consent=Consent(database, clock),
            deliveries=Deliveries(database, clock),
            feedback=Feedback(database, clock),
            links=Links(settings.links_url, partial(secret_key, settings), store.store_id),
        )
        if settings.embedded:
            services.rebuilder.step()
        yield services


def check_store(settings: Settings, *, upgrade: bool) -> StoreInfo:
    """Does what `open_services` does to the database, and leaves no connection open."""
    with ExitStack() as stack:
        if settings.embedded:
            stack.enter_context(DataFolder(settings.data_dir).locked())
        else:
            Redis(settings.redis_url).close()  # checks the URL
        database = stack.enter_context(closing(_database(settings)))
        return open_store(database, settings.partitions, upgrade=upgrade)


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """For a command that needs no index, and so can run beside an embedded Tocsin."""
    with closing(_database(settings)) as database:
        open_store(database, settings.partitions, upgrade=False)
        yield database


def secret_key(settings: Settings) -> str:
    if settings.secret_key is not None:
        return settings.secret_key
    if settings.embedded:
        return DataFolder(settings.data_dir).secret()
    raise Misconfigured(
        "bad_setting",
        f"With TOCSIN_REDIS_URL set, it must be too: {MIN_SECRET_LENGTH} or more random "
        "characters, the same for every process.",
        "TOCSIN_SECRET_KEY",
    )


def _database(settings: Settings) -> Database:
    return Database(settings.database_url or DataFolder(settings.data_dir).database_url)
