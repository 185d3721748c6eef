"""Small inputs that price trackers are known to get wrong."""

from tests.harness import at


def test_tiny_prices_keep_every_digit(app):
    app.put_symbol()
    alert = app.alert("above", "0.00000000172")
    app.send("0.00000000170", "0.00000000171")
    assert app.fires() == []

    app.send("0.00000000172")
    (fire,) = app.fires()
    assert alert["target_price"] == fire["target_price"] == fire["crossed_price"] == "0.00000000172"


def test_a_price_that_no_double_holds_still_meets_its_target(app):
    app.put_symbol()
    app.alert("below", 8.20)
    app.send(8.21, "8.20")
    assert app.fired_prices() == ["8.2"]


def test_a_dip_and_recovery_inside_one_batch_fires(app):
    app.send(251)
    app.alert("above", 250)
    app.send(249, 252)
    assert app.fired_prices() == ["252"]


def test_a_spike_from_before_the_alert_does_not(app):
    app.send(249, 252, 249)
    app.alert("above", 250)
    app.send(249.5)
    assert app.fires() == []


def test_a_target_that_is_already_met_warns_and_waits(app):
    app.send(120)
    assert app.alert("below", 139)["warnings"] == ["target_already_met"]
    app.send(120)
    assert app.fires() == []


def test_with_fire_if_met_it_fires_once_instead(app):
    app.send(120)
    alert = app.alert("below", 139, fire_if_met=True)
    app.send(120)
    assert (alert["status"], alert["warnings"]) == ("fired", [])
    assert app.fired_prices() == ["120"]


def test_a_wobble_inside_the_retrace_does_not_fire_again(app):
    app.put_symbol()
    app.recurring("below", 219, retrace_pct=2)
    app.send(220, 218, 219.5, 218.5, 225, 218)
    assert app.fired_prices() == ["218", "218"]


def test_sitting_past_the_target_is_one_crossing(app):
    app.send(25)
    app.recurring("below", 20)
    app.send(*({"price": 19.99, "ts": at(seconds)} for seconds in range(100, 5000, 600)))
    assert app.fired_prices() == ["19.99"]


def test_a_failed_crawl_is_not_a_price(app):
    app.put_symbol()
    app.alert("below", 50)
    report = app.send(60, 0, -1, None, "NaN", 60)
    assert [(tick["index"], tick["reason"]) for tick in report["rejected"]] == [
        (1, "non_positive_price"),
        (2, "non_positive_price"),
        (3, "price_missing"),
        (4, "invalid_price"),
    ]
    assert app.fires() == []
    assert app.symbol()["last_price"] == "60"


def test_old_ticks_that_a_reconnect_repeats_do_not_fire(app):
    app.send({"price": 100, "seq": 10})
    app.alert("below", 95)
    app.lose_index()
    app.restart()
    report = app.send({"price": 90, "seq": 7}, {"price": 100, "seq": 11})
    assert report["dropped"] == [{"index": 0, "reason": "duplicate"}]
    assert app.fires() == []


def test_pounds_are_not_pence(app):
    app.put_symbol(currency="GBp")
    app.alert("below", 4000)
    report = app.send({"price": 4050, "currency": "GBp"}, {"price": "40.50", "currency": "GBP"})
    assert report["rejected"] == [{"index": 1, "reason": "currency_mismatch"}]
    assert app.fires() == []
