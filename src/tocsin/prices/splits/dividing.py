"""What a split does to a quote, and to an alert."""

from dataclasses import replace

from tocsin.prices.numbers import divided
from tocsin.prices.records import Alert, Quote
from tocsin.prices.rules import Phase
from tocsin.prices.splits.records import Split


def quote_after(quote: Quote, split: Split) -> Quote:
    if quote.clock >= split.effective_at:  # it was declared late, and the price is already new
        return quote
    price, held = (divided(each, split.ratio) for each in (quote.price, quote.held_price))
    return quote._replace(price=price, held_price=held)


def alert_after(alert: Alert, split: Split, before: Quote, after: Quote) -> Alert:
    rule = alert.rule
    if rule.target_price is not None and alert.target_set_at < split.effective_at:
        rule = replace(rule, target_price=divided(rule.target_price, split.ratio))
    # Only one of price and target may have been divided. That is no crossing.
    is_newly_met = rule.is_met_by(after.known_price) and not alert.rule.is_met_by(
        before.known_price
    )
    phase = Phase.WAITING if alert.phase == Phase.READY and is_newly_met else alert.phase
    return replace(alert, rule=rule, phase=phase)
