"""The causal detector. Files and live data go through it alike, in batches of any size."""

import copy
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tocsin.dispersion.models import Dispersion, model_for
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.readings.baseline import Trace
from tocsin.readings.grid import Grid
from tocsin.readings.quality import Flag, hits_of
from tocsin.readings.record import Record
from tocsin.readings.tables import Source
from tocsin.readings.words import listing
from tocsin.release.conclude import LONGEST_S, Told, conclude, event_id, event_of, without_tail
from tocsin.release.events import Event, Finding
from tocsin.release.evidence import lead_rows
from tocsin.release.pieces import BACKDATE_S, Piece
from tocsin.release.prior import Prior
from tocsin.release.state import FORMAT, State, restore_state, widen_state, write_state
from tocsin.release.tracks import BLIND_S, RECENT, Judge, Track, assign
from tocsin.site import GasSite

CHUNK_VALUES = 250_000
CLEARING_S = 600.0  # after planned venting, for its gas to leave


class Engine:
    """Feed it with `step`, and end with `finish`.

    The sensors and the sampling intervals are those of the site's own files unless given.
    With no `dispersion` model it only detects.
    """

    def __init__(
        self,
        site: GasSite,
        *,
        sensors: Sequence[str] | None = None,
        interval_s: float | None = None,
        wind_interval_s: float | None = None,
        dispersion: str | None = "default",
        seed: int = 0,
        executor: Executor | None = None,
        device: str = "cpu",
        progress: bool = False,
    ) -> None:
        if sensors is None:
            listed = () if site.sensors is None else site.sensors.index
            sensors = list(site.readings.values.columns if site.has_readings else listed)
        if not sensors or not (interval_s or site.has_readings):
            raise InputError("A site without readings needs its sensors and interval_s given.")
        self.site, self.seed, self.sensors = site, seed, tuple(sorted(sensors))
        self.interval_s = interval_s or site.readings.interval_s
        self.wind_interval_s = wind_interval_s or (site.wind or self).interval_s
        self.model = model = dispersion and model_for(site, dispersion, device)
        self.prior = self.dispersion = None
        if model and site.sensors is not None and site.area_m:
            self.prior = Prior.of(site.area_m, site.sources, site.buildings)
            workers = Workers(executor, progress, device)
            self.dispersion = Dispersion(site, self.prior.reach_m, model, True, workers)
        self.state = State.new(site, self.sensors, self.interval_s, self.wind_interval_s)
        self.late = 0  # readings that came after their row was judged, and were left out
        self.on_trace: Callable[[Grid, int, Trace], None] | None = None
        self._judge: Judge | None = None

    def step(self, readings: Source | Record, wind: Source | Record | None = None) -> list[Event]:
        """Take in what was measured since the last step, and return the events that have closed.

        Wind must come no later than the readings of its time.
        """
        if not isinstance(readings, Record):
            readings = self.site.read_readings(readings, self.interval_s)
        if wind is not None and not isinstance(wind, Record):
            wind = self.site.read_wind(wind, self.wind_interval_s)
        if strangers := readings.values.columns.difference(list(self.sensors)).tolist():
            raise InputError(f"The engine was started without sensors {listing(strangers)}.")
        values = readings.values.reindex(columns=list(self.sensors)).dropna(how="all")
        state, history = self.state, self.state.history
        if wind is not None:
            history.add_wind(wind.values)
        if state.baseline.fresh and state.pending.empty and len(values):  # the first reading
            state.cutter.grid = history.grid = Grid.fitting(values.index[0], self.interval_s)
        values = (pd.concat([state.pending, values]) if len(state.pending) else values).sort_index(
            kind="stable"
        )
        rows = history.grid.rows_of(values.index, self.interval_s)
        first = int(rows.searchsorted(history.stop))
        self.late += int(values.iloc[:first].count().sum())
        stop = max(int(rows.searchsorted(rows[-1])), first) if len(rows) else 0
        state.pending = values.iloc[stop:]
        return self._take(values.iloc[first:stop])

    def finish(self) -> list[Event]:
        """End the record, and return the events that were still open."""
        return self._finish(final=True)

    def open_events(
        self, readings: Record | None = None, wind: Record | None = None
    ) -> list[Event]:
        """The events that are open, as they stand now. Their ids will not change.

        Given further readings: the events as they would stand. The engine itself does not move.
        """
        twin = self.twin()
        closed = [] if readings is None else twin.step(readings, wind)
        return closed + twin._finish(final=False)

    def twin(self) -> Self:
        """A copy that goes its own way."""
        twin, shared = copy.copy(self), self.state.history.trace  # which is never changed in place
        twin.state = copy.deepcopy(self.state, {id(shared): shared})
        twin.on_trace = twin._judge = None
        return twin

    def open_ids(self) -> set[str]:
        """Of the events whose first piece has ended."""
        return {event_id(self.state.history.grid, track.alarm) for track in self.state.tracks}

    def add_sensors(self, names: Sequence[str]) -> None:
        """They start with no baseline, and the others keep theirs."""
        if not set(names) <= set(self.sensors):
            self.sensors, self._judge = tuple(sorted({*self.sensors, *names})), None
            fresh = State.new(self.site, self.sensors, self.interval_s, self.wind_interval_s)
            self.state = widen_state(self.state, fresh)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that `load` needs in order to go on as if there had been no break."""
        options = {
            "sensors": self.sensors,
            "interval_s": self.interval_s,
            "wind_interval_s": self.wind_interval_s,
            "dispersion": self.model,
            "seed": self.seed,
        }
        write_state(path, options, self.state)

    @classmethod
    def load(cls, site: GasSite, path: str | os.PathLike[str], **options: Any) -> Self:
        """`options` take the place of those that it was saved with."""
        with FORMAT.open(path) as (facts, arrays):
            engine = cls(site, **facts["options"] | options)
            restore_state(engine.state, facts, arrays)
        return engine

    @property
    def judge(self) -> Judge:
        if self._judge is None:
            self._judge = Judge(self.state.history, self.dispersion, self.prior)
        return self._judge

    def _finish(self, *, final: bool) -> list[Event]:
        state = self.state
        pending, state.pending = state.pending, state.pending.iloc[:0]
        events = self._take(pending) + self._place(state.cutter.close(), final=final)
        return events + self._close(lambda _: True, cut_short=True) + self._calibrations(None)

    def _take(self, values: pd.DataFrame) -> list[Event]:
        """Judge complete rows, in chunks of bounded size, skipping long gaps."""
        state, history, grid = self.state, self.state.history, self.state.history.grid
        rows, events, done = grid.rows_of(values.index, self.interval_s), [], 0
        while done < len(rows):
            first = history.stop
            if rows[done] - first > 2 * max(grid.rows_in(BLIND_S), 3):
                first = int(rows[done])
                events += self._expire(first)
            end = int(rows.searchsorted(rows[done] + CHUNK_VALUES // len(self.sensors)))
            stop = int(rows[end - 1]) + 1
            chunk = grid.readings(values.iloc[done:end], self.interval_s, first, stop).to_numpy()
            calibrating, venting = self._planned(first, stop)
            trace = state.baseline.step(first, chunk, calibrating)
            history.extend(first, trace)
            if self.on_trace:
                self.on_trace(grid, first, trace)
            events += self._scan(first, trace, venting)
            self._forget()
            done = end
        return events

    def _scan(self, first: int, trace: Trace, venting: dict[str, NDArray[np.bool_]]) -> list[Event]:
        state, history = self.state, self.state.history
        hits, events = hits_of(trace.flags), []
        spanned = trace.flags & int(Flag.CALIBRATING) > 0
        for index in np.flatnonzero((hits | spanned).any(axis=1)).tolist():
            row = first + index
            events += self._expire(row)
            for k in np.flatnonzero(spanned[index]):
                if trace.flags[index, k] & Flag.HIT or self.sensors[k] in state.spans:
                    state.spans.setdefault(self.sensors[k], [row, row])[1] = row
            if hits[index].any():
                sources = [name for name, rows in venting.items() if rows[index]]
                so_far = history.rows(history.first, row + 1)
                events += self._place(state.cutter.hit(row, so_far, hits[index], sources))
        return events + self._expire(history.stop)

    def _planned(
        self, first: int, stop: int
    ) -> tuple[NDArray[np.bool_], dict[str, NDArray[np.bool_]]]:
        """[row, sensor] in calibration, and the rows in which each source may vent."""
        grid, planned = self.state.history.grid, self.site.planned
        calibrating = np.zeros((stop - first, len(self.sensors)), bool)
        venting: dict[str, NDArray[np.bool_]] = {}
        if planned.empty:
            return calibrating, venting
        starts = grid.rows_of(pd.DatetimeIndex(planned["start"])) - first
        stops = grid.rows_of(pd.DatetimeIndex(planned["end"] - pd.Timedelta(1))) + 1 - first
        clearing = grid.rows_in(CLEARING_S)
        for span in np.flatnonzero((starts < stop - first) & (stops + clearing > 0)):
            source, sensor = planned["source"].iloc[span], planned["sensor"].iloc[span]
            start = max(starts[span], 0)
            if sensor in self.sensors:
                calibrating[start : max(stops[span], 0), self.sensors.index(sensor)] = True
            if pd.notna(source):
                rows = venting.setdefault(source, np.zeros(stop - first, bool))
                rows[start : stops[span] + clearing] = True
        return calibrating, dict(sorted(venting.items()))

    def _expire(self, row: int) -> list[Event]:
        """Close what has ended before `row`."""
        cutter = self.state.cutter
        events = self._place(cutter.expire(row))
        return (
            events
            + self._overdue(cutter.piece.onset if cutter.piece else row)
            + self._calibrations(row)
        )

    def _overdue(self, row: int) -> list[Event]:
        longest = max(self.state.history.grid.rows_in(BLIND_S), 3)
        return self._close(lambda track: row - track.last > longest)

    def _place(self, piece: Piece | None, *, final: bool = True) -> list[Event]:
        if piece is None:
            return []
        events = self._overdue(piece.onset)
        events += self._close(lambda track: self.judge.was_off(track, piece.first))
        assign(piece, self.state.tracks, self.judge, final=final)
        return events

    def _close(self, has_ended: Callable[[Track], bool], cut_short: bool = False) -> list[Event]:
        state, events = self.state, []
        for track in sorted(filter(has_ended, state.tracks), key=lambda track: track.last):
            state.tracks.remove(track)
            prior = self.prior and replace(self.prior, bias=state.bias)
            event, lesson = conclude(
                track, state.history, self.dispersion, prior, self.seed, state.tracks, state.told
            )
            if not cut_short:
                event = without_tail(event)
            if lesson is not None:
                state.bias = state.bias.updated(lesson)
            state.told += Told.of(event, track)
            events.append(event)
        return events

    def _calibrations(self, row: int | None) -> list[Event]:
        """Test gas on a sensor, from its first hit to the end of its calibration."""
        state, events = self.state, []
        grid = state.history.grid
        for sensor, (first, last) in sorted(state.spans.items()):
            if row is None or row - last > grid.rows_in(CLEARING_S):
                del state.spans[sensor]
                finding = Finding("planned", note=f"Calibration of sensor {sensor}.")
                event = event_of(grid, first, last, first, (sensor,), (finding,))
                events.append(replace(event, id=f"{event.id}-{self.sensors.index(sensor) + 1}"))
        return events

    def _forget(self) -> None:
        state, history, grid = self.state, self.state.history, self.state.history.grid
        needed = [state.cutter.piece.first if state.cutter.piece else history.stop]
        for track in state.tracks:
            needed.append(max(track.first, track.last - 2 * grid.rows_in(LONGEST_S)))
            needed.append(track.pieces[-2 * RECENT :][0].first)
        before = min(needed) - grid.rows_in(BACKDATE_S) - 1
        lead = lead_rows(history, self.dispersion) if self.dispersion else 0
        history.forget(before, before - lead)
        self.judge.forget(before)
        state.told = [told for told in state.told if told.last >= before]
