"""Chores, for a schedule of once a minute. Workers may run the same at the same time."""

from functions import runtime
from functions.runtime import Context, Event
from tocsin import roles


def handle(_event: Event, context: Context) -> None:
    has_time = runtime.has_time(context)
    left = [role for role in roles.before_sending(runtime.services()) if role.name == "upkeep"]
    while (left := [role for role in left if role.step()]) and has_time():
        pass
