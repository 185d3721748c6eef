"""The checks and the turns of the `ingest` benchmark."""

import json

from benchmarks.ingest import replay
from benchmarks.ingest.feed import Feed
from benchmarks.ingest.sides import in_turns
from tocsin import pack_ticks

TICKS = [
    {"symbol": "B", "price": "2.50", "ts": "2026-07-17T13:30:00.000001Z", "seq": 1},
    {"symbol": "A", "price": "1.00", "ts": "2026-07-17T13:30:00.000002Z", "seq": 1},
    {"symbol": "B", "price": "2.51", "ts": "2026-07-17T13:30:00.000003Z", "seq": 2},
    {"symbol": "B", "price": "2.52", "ts": "2026-07-17T13:30:00.000003Z", "seq": 3},
]


def test_a_feed_has_the_frames_ticks_in_order_of_time():
    pieces = Feed.of([pack_ticks(TICKS)]).pieces(3)
    assert [json.loads(piece.as_json()) for piece in pieces] == [TICKS[:3], TICKS[3:]]


def test_a_tick_that_is_lost_changed_or_overtaken_is_noticed():
    feed = Feed.of([pack_ticks(TICKS)])
    assert feed.is_in([pack_ticks(TICKS[1:2]), pack_ticks([TICKS[0], *TICKS[2:]])])
    assert not feed.is_in([])
    assert not feed.is_in([pack_ticks(TICKS[1:])])
    assert not feed.is_in([pack_ticks([TICKS[0] | {"price": 2.49}, *TICKS[1:]])])
    assert not feed.is_in([pack_ticks(TICKS[3:]), pack_ticks(TICKS[:3])])


def test_contenders_take_turns_to_go_first_and_their_warm_up_is_not_counted():
    calls = []

    def contender(name, factor):
        return lambda work: calls.append(name) or work * factor

    assert in_turns([contender("a", 1), contender("b", 10)], iter([100, 1, 3])) == [2, 20]
    assert "".join(calls) == "abbaab"


def test_replay_is_left_out_with_a_reason_where_its_data_is_absent(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(replay, "SPY_DAY", tmp_path / "spy.csv.gz")
    assert replay.replay(None, None, 1) == []
    assert "spy.csv.gz" in capsys.readouterr().err
