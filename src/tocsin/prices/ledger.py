"""Works out what a stretch of the index's changes does to alerts, and which fires it makes."""

from collections.abc import Iterable, Iterator, Mapping

from tocsin.prices import ids, messages
from tocsin.prices.ids import AlertVersion
from tocsin.prices.index.stream import Change, Crossing
from tocsin.prices.records import Fire, Status
from tocsin.prices.rules import AlertType, Phase
from tocsin.prices.store.progress import Progress
from tocsin.storage.outbox import Key
from tocsin.times import SECOND

_MOVES = frozenset({"fired", Phase.READY, Phase.WAITING})


def alerts_moved_by(changes: Iterable[Change]) -> set[int]:
    return {alert.alert_id for c in changes if c.kind in _MOVES for alert in c.alerts}


def messages_settled_by(changes: Iterable[Change]) -> set[Key]:
    reports = (change for change in changes if change.kind not in _MOVES)
    return {
        key for c in reports for alert in c.alerts for key in messages.settled_by(c.kind, alert)
    }


def apply(changes: Iterable[Change], alerts: Mapping[int, Progress], store_id: str) -> list[Fire]:
    """Moves `alerts` on in place, in the order of `changes`."""
    fires = []
    for change in changes:
        if change.crossing is not None:
            for alert in _current(change.alerts, alerts):
                if alert.status == Status.ARMED:
                    fires.append(_fire(alert, change.crossing, store_id))
        elif change.kind in _MOVES:
            for alert in _current(change.alerts, alerts):
                alert.status, alert.phase = Status.ARMED, Phase(change.kind)
                alert.cooldown_ends = None
    return fires


def _current(named: list[AlertVersion], alerts: Mapping[int, Progress]) -> Iterator[Progress]:
    """Leaves out what a rule did after its owner had deleted, paused or changed it."""
    for alert_id, version in named:
        alert = alerts.get(alert_id)
        if alert is not None and alert.version == version and alert.status != Status.FIRED:
            yield alert


def _fire(alert: Progress, crossing: Crossing, store_id: str) -> Fire:
    alert.epoch += 1
    alert.last_fired_at = crossing.time
    if alert.type == AlertType.RECURRING:
        alert.status, alert.phase = Status.COOLDOWN, Phase.COOLING
        if alert.cooldown_sec is not None:
            alert.cooldown_ends = crossing.clock + alert.cooldown_sec * SECOND
    else:
        alert.status, alert.phase = Status.FIRED, None
    return Fire(
        alert.alert_id,
        alert.epoch,
        ids.fire_id(store_id, alert.alert_id, alert.epoch),
        alert.user_id,
        alert.symbol,
        alert.condition,
        alert.target_price,
        crossing.price,
        alert.currency,
        alert.note,
        crossing.time,
    )
