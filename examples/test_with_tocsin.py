"""Run with: pytest -p tocsin.testing examples/test_with_tocsin.py"""

from datetime import timedelta

ADDRESS = {"kind": "email", "address": "me@example.com", "verified": True}


def test_a_crossing_is_mailed_once(tocsin):
    me = tocsin.client("me", "admin")
    me.post("/api/v1/channels", json=ADDRESS)
    me.post("/api/v1/ticks", json=[{"symbol": "AAPL", "price": "249"}])
    me.post("/api/v1/alerts", json={"symbol": "AAPL", "condition": "above", "target_price": "250"})
    me.post("/api/v1/ticks", json=[{"symbol": "AAPL", "price": "250.13"}])

    assert [mail.subject for mail in tocsin.run()] == ["AAPL rose to 250.13, above your 250"]
    assert tocsin.run() == []


def test_a_daily_digest_waits_for_its_day(tocsin):
    me = tocsin.client("me", "admin")
    me.post("/api/v1/channels", json=ADDRESS)
    me.post("/api/v1/job-alerts", json={"query": {"keywords": "python"}, "frequency": "daily"})
    job = {"id": "1", "title": "Python Developer"}
    me.post("/api/v1/job-events", json=[{"type": "job_created", "job": job}])

    assert tocsin.run() == []
    tocsin.advance(timedelta(days=1))
    assert [mail.subject for mail in tocsin.run()] == ["New job: Python Developer"]
