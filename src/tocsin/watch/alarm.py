"""The first alarm for gas, from every reading as soon as it is stored."""

import time
from typing import NamedTuple

from tocsin.readings.channel import WARM_UP
from tocsin.release.events import Event
from tocsin.watch.feed import Feed
from tocsin.watch.ledger import Ledger, is_planned
from tocsin.watch.store import NEVER

MARK_S = 2.0  # at least, between marks


class Mark(NamedTuple):
    feed: Feed
    last_gas: int


class Alarm:
    """A lookout that keeps up with the clock, and goes back to a mark for a late reading."""

    def __init__(self, feed: Feed, ledger: Ledger) -> None:
        self.feed, self._ledger, self.now = feed, ledger, NEVER
        state = feed.engine.state
        ends = [state.history.grid.time(t.last + 1).value for t in state.tracks if not t.planned]
        state.tracks.clear()
        self._last_gas = max(ends, default=NEVER)
        self._marks, self._mark_at = [Mark(feed.twin(), self._last_gas)], 0.0

    def step(self, earliest: int, now: int, due: int, horizon: int) -> bool:
        """Whether more is waiting. `earliest` is of the new readings; before `due` is too late."""
        marks, self.now = self._marks, now
        if (earliest := max(earliest, due)) < self.feed.judged:
            while len(marks) > 1 and marks[-1].feed.judged > earliest:
                marks.pop()
            self.feed, self._last_gas = marks[-1].feed.twin(), marks[-1].last_gas
        pieces, more = self.feed.advance(now)
        self._last_gas = self._sight(pieces, now)
        if not more:
            self._sight(self.feed.peek(horizon), now)
        spaced = self.feed.judged - marks[-1].feed.judged > (now - due) // 3
        if spaced and time.monotonic() > self._mark_at:
            marks.append(Mark(self.feed.twin(), self._last_gas))
            self._mark_at = time.monotonic() + MARK_S
        while len(marks) > 1 and marks[1].feed.judged <= due:
            del marks[0]
        return more

    def is_warm(self) -> bool:
        return bool(self.feed.engine.state.baseline.state.channels["seen"].max() > WARM_UP)

    def _sight(self, pieces: list[Event], now: int) -> int:
        """Returns when gas was last seen."""
        last_gas = self._last_gas
        for piece in pieces:
            self._ledger.sighted(piece, last_gas, now)
            last_gas = last_gas if is_planned(piece) else piece.end.value
        return last_gas
