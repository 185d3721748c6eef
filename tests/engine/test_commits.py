"""The three ways in which a commit writes quotes, and what a checkpoint then sends to SQL."""

from unittest import mock

import pytest

from tests.engine.checkpoints import checkpoint
from tests.interference import just_before
from tocsin.prices.index import commits
from tocsin.prices.kernel.packed import QUOTE
from tocsin.prices.kernel.snapshot import spans_over
from tocsin.prices.rules import ids
from tocsin.storage.redis.client import Redis

NAMES = [name for name in map("S{:03}".format, range(1200)) if ids.partition_for(name, 4) == 0]
SYMBOLS = NAMES[:100]


@pytest.fixture
def app(app):
    """Each symbol's slot in partition 0 is its place in `SYMBOLS`."""
    app.send(*({"symbol": symbol, "price": 1} for symbol in SYMBOLS))
    return app


def feed(app, price, slots):
    ticks = [{"symbol": NAMES[slot], "price": price} for slot in slots]
    app.last_record = getattr(app, "last_record", 0) + 1
    app.services.feeder.feed([app.stream_record(app.last_record, *ticks)], "shard")


def saved_prices(app):
    checkpoint(app)
    app.record()
    return {each["symbol"]: each["last_price"] for each in app.items("/symbols")}


def key(app, name):
    return app.services.index[0].key(name)


def test_each_symbols_last_price_is_saved_however_it_was_written(app):
    writes = [[90], range(100), [90, 50], [0, 1, 90], [130], range(20), [0], [50]]
    expected = dict.fromkeys(SYMBOLS, "1")
    for price, slots in enumerate(writes, 2):
        feed(app, price, slots)
        expected |= {NAMES[slot]: str(price) for slot in slots}
        if price % 4 == 0:
            assert saved_prices(app) == expected
    assert saved_prices(app) == expected


def test_staged_quotes_take_the_arrays_place_and_never_expire(app):
    with mock.patch.object(commits, "_writes", side_effect=AssertionError):
        feed(app, 2, range(100))
    assert app.services.redis.call("TTL", key(app, "quotes")) == -1
    assert set(saved_prices(app).values()) == {"2"}


def test_a_commit_whose_staged_quotes_are_gone_is_tried_again(app):
    run_all, lost = Redis.run_all, []

    def losing_once(redis, script, calls):
        if script == "commit" and not lost:
            lost.extend(call.staged for call in calls)
            calls = [call._replace(staged=None) for call in calls]
        return run_all(redis, script, calls)

    with mock.patch.object(Redis, "run_all", losing_once):
        feed(app, 2, range(100))
    assert [len(staged) for staged in lost] == [100 * QUOTE.itemsize]
    assert set(saved_prices(app).values()) == {"2"}


def test_the_log_of_single_quotes_never_outgrows_the_array(app):
    for price in range(2, 42):
        feed(app, price, [70, 80, 90])
        assert app.services.redis.call("STRLEN", key(app, "dirty_quotes")) <= 100 * QUOTE.itemsize
    changed = {symbol: price for symbol, price in saved_prices(app).items() if price != "1"}
    assert changed == {NAMES[slot]: "41" for slot in (70, 80, 90)}


@pytest.mark.parametrize("slots", [range(100), [*range(100), 240], [0, 99, 170, 240], [240]])
def test_quotes_that_were_read_in_several_spans_are_written_to_their_own_slots(app, slots):
    """A partition that others write to is read in spans. Slots from 100 on have had no tick."""
    app.services.symbols.register(dict.fromkeys(NAMES[100:241]))
    with mock.patch.object(commits, "_spans_to_read", lambda wanted: spans_over(wanted.slots)):
        feed(app, 2, slots)
    expected = dict.fromkeys(NAMES[100:241]) | dict.fromkeys(SYMBOLS, "1")
    assert saved_prices(app) == expected | {NAMES[slot]: "2" for slot in slots}


def test_a_refused_commit_leaves_no_staged_quotes_behind(app):
    with just_before(commits, "write", lambda: app.alert("above", 5, symbol=SYMBOLS[0])):
        feed(app, 2, range(100))
    assert list(app.services.redis.client.scan_iter("*:staged:*")) == []
    assert set(saved_prices(app).values()) == {"2"}
