"""The engine's first half: it alarms, and leaves joining and locating to another."""

import numpy as np

from tocsin.readings.quality import hits_of
from tocsin.release.conclude import event_of
from tocsin.release.engine import Engine
from tocsin.release.events import Event, Finding
from tocsin.release.pieces import Piece


class Lookout(Engine):
    """Each piece of signal is an event of its own. The first of a release has the release's id."""

    def _place(self, piece: Piece | None, *, final: bool = True) -> list[Event]:
        if piece is None:
            return []
        assert piece.alarm is not None
        history = self.state.history
        hit = hits_of(history.rows(piece.first, piece.last + 1).flags).any(axis=0)
        sensors = tuple(history.sensors[k] for k in np.flatnonzero(hit))
        finding = Finding("planned" if piece.venting else "undetermined", note="Not yet located.")
        return [event_of(history.grid, piece.first, piece.last, piece.alarm, sensors, (finding,))]

    def _calibrations(self, row: int | None) -> list[Event]:
        self.state.spans.clear()
        return []
