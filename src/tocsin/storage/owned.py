"""The id of an alert or a channel: its owner's id and a count. So it gives its row's whole key."""

_COUNT_BITS = 32


def id_for(owner_id: int, number: int) -> int:
    return owner_id << _COUNT_BITS | number


def owner_of(owned_id: int) -> int:
    return owned_id >> _COUNT_BITS


def number_of(owned_id: int) -> int:
    return owned_id & (1 << _COUNT_BITS) - 1
