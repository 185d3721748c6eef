"""Moves on the points from which the stream would be replayed."""

from typing import NamedTuple

from tocsin.prices.upkeep import CHECKPOINT_EVERY, Upkeep
from tocsin.storage import cursors
from tocsin.storage.cursors import Cursor
from tocsin.storage.database import Database
from tocsin.streams.index import Notes
from tocsin.streams.store import replay_points
from tocsin.times import Clock


class _Proposal(NamedTuple):
    points: dict[str, str]
    checkpoints: dict[int, Cursor]  # of every partition, taken after the points were reached


class Bookmarks:
    def __init__(self, database: Database, notes: Notes, upkeep: Upkeep, clock: Clock) -> None:
        self._database = database
        self._notes = notes
        self._upkeep = upkeep
        self._clock = clock
        self._proposal: _Proposal | None = None
        self._due = 0

    def step(self) -> bool:
        """Proposes points, and saves them once SQL has all that came before."""
        if self._proposal is not None and self._is_settled(self._proposal):
            self._proposal = None
        if self._proposal is None and self._clock() >= self._due:
            self._due = self._clock() + CHECKPOINT_EVERY
            if points := self._notes.collect():
                self._proposal = _Proposal(points, self._upkeep.checkpoint_all())
        return False

    def _is_settled(self, proposal: _Proposal) -> bool:
        with self._database.write() as tx:
            recorded = cursors.read_all(tx)
            pairs = [(recorded[number], wanted) for number, wanted in proposal.checkpoints.items()]
            if any(reached.generation != wanted.generation for reached, wanted in pairs):
                return True  # its replay may be under way, and needs the old points
            if any(reached < wanted for reached, wanted in pairs):
                return False
            replay_points.save(tx, proposal.points, self._clock())
        return True
