"""Feeding changes none of a batch's ticks, so one that is refused can be fed again."""

from tests.engine.market import Market
from tests.harness import Harness, on
from tocsin.prices.ingest.pipeline import Feeder


def contents(records):
    ticks = [record.ticks for record in records]
    return [column.tobytes() for t in ticks for column in (t.counts, t.price, t.time, t.seq)]


@on("embedded")
def test_feeding_leaves_the_records_as_they_were(settings, monkeypatch):
    feed, unchanged = Feeder.feed, []

    def watched(feeder, records, source=None):
        before = contents(records)
        receipt = feed(feeder, records, source)
        unchanged.append(contents(records) == before)
        return receipt

    monkeypatch.setattr(Feeder, "feed", watched)
    with Harness(settings) as app:
        Market(app, 0).run(40)
    assert unchanged
    assert all(unchanged)
