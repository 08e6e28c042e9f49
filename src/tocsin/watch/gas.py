"""Watching for gas, in two threads.

The lookout raises the alarm from every reading as it comes. The engine joins, locates and sizes,
which can take many seconds. It moves on only past readings that have had time to come late, and
looks at the newer ones with a copy of itself.
"""

import time
from dataclasses import asdict
from typing import Any

import numpy as np

from tocsin.dispersion.models import knows_mass, model_for
from tocsin.errors import InputError
from tocsin.readings.calendar import HOUR
from tocsin.readings.grid import Grid
from tocsin.readings.quality import Flag
from tocsin.readings.steps import step_of
from tocsin.readings.times import MINUTE, SECOND
from tocsin.readings.wind import mean_wind
from tocsin.readings.words import listing
from tocsin.release.downwind import RECENT_S, Footprint, footprints
from tocsin.release.engine import Engine
from tocsin.release.events import Event
from tocsin.release.lookout import Lookout
from tocsin.report.kit import plain, series
from tocsin.site import GasSite
from tocsin.site.settings import GasWatch
from tocsin.watch import limits
from tocsin.watch.alarm import Alarm
from tocsin.watch.alerts import Alerts
from tocsin.watch.feed import Feed
from tocsin.watch.intake import WIND, Intake
from tocsin.watch.judge import Judge
from tocsin.watch.ledger import BLIND, Ledger
from tocsin.watch.store import FOREVER, NEVER

# A backlog comes in any order. So long is left for the rest of it, and for its wind.
SETTLE_S, WIND_SETTLE_S = 1.5, 10.0
CHECKPOINT_S = 120.0
# After so many batches between two steps, the engine leaves time for storing them, until a lull.
FLOOD, LULL_S = 3, 0.3
RELEARNED = 23 * HOUR  # a sensor that is raised for a day takes that as its baseline
PLOTTED_SENSORS, PLOTTED_ROWS = 8, 720


class GasJudge(Judge):
    def __init__(
        self,
        site: GasSite,
        settings: GasWatch,
        intake: Intake,
        alerts: Alerts,
        dispersion: str | None,
        seed: int,
    ) -> None:
        self._site, self._settings, self._intake, self._alerts = site, settings, intake, alerts
        self._store, self._seed, self._model = intake.store, seed, model_for(site, dispersion)
        self._ledger = Ledger(site, self._store, alerts)
        self._alarm: Alarm | None = None
        self._engine: Feed | None = None
        self._looked = self._refreshed = self._met = self._stepped = -1  # versions of the intake
        self._look_at = self._locate_at = self._met_at = self._refresh_at = self._save_at = 0.0
        self._refreshed_to = self._saved_to = NEVER
        self._limited_at = intake.clock.now or NEVER
        self._faulty: dict[str, str] = {}
        given_s = settings.wind_interval_s or (site.wind.interval_s if site.wind else 0.0)
        self.wind_interval_s, self._wind_known, self._warm = given_s, bool(given_s), False
        self.done = bool(self._store.fact("finished"))
        self.jobs = {"detection": self._look, "localization": self._locate}
        # Now, and not at the first release: compile, find bad input, and run the wind directions.
        trial = Engine(site, sensors=["?"], interval_s=60, dispersion=self._model, progress=True)
        _ = site.planned
        if trial.dispersion and self._model != "puff":
            trial.dispersion.atlas()
        if (settings.levels or settings.limits) and not (trial.dispersion and knows_mass(site)):
            raise InputError("Levels and limits under [watch] need the sensors' positions and gas.")
        if settings.levels and self._model == "imported":
            raise InputError("Imported responses give no area downwind: remove levels.")

        self._notes = trial.dispersion.notes if trial.dispersion else []

    def cautions(self) -> list[str]:
        now, feed, usual_s = self._intake.clock.now, self._engine, self._settings.late_s
        if now and feed and NEVER < feed.judged < now - (usual_s + self._intake.silent_s) * SECOND:
            return [*self._notes, "Locating is behind the readings. First alarms are not held up."]
        return self._notes

    def is_ready(self) -> bool:
        return self._warm

    def keeps_up(self) -> bool:
        now, feeds = self._intake.clock.now, (self._alarm and self._alarm.feed, self._engine)
        lag = 2 * self._intake.clock.interval_s * SECOND + 30 * MINUTE
        return (
            now is None or not self._can_start() or all(f and now - f.judged < lag for f in feeds)
        )

    def needs_since(self) -> int:
        judged: int | None = self._store.one("SELECT judged FROM checkpoint")
        return NEVER if judged is None else judged - BLIND

    def faulty(self) -> dict[str, str]:
        return self._faulty

    def _can_start(self) -> bool:
        intake = self._intake
        return bool(intake.interval_s and intake.clock.latest and intake.clock.now is not None)

    def _feed(self, kind: type[Engine], dispersion: str | None) -> Feed:
        site, intake = self._site, self._intake
        sensors = list(site.readings.values.columns) if site.has_readings else intake.sensors
        options = {"interval_s": intake.interval_s, "dispersion": dispersion, "seed": self._seed}
        return Feed(kind, site, self._store, sensors=sensors, **options)

    def _times(self, for_wind: bool) -> tuple[int, int, int, int]:
        """The intake's version, the clock, what is due, and how far it is safe to look."""
        intake = self._intake
        with intake.lock:
            intake.tick()
            clock, late = intake.clock, int(intake.settings.late_s * SECOND)
            assert clock.now is not None
            horizon = clock.now + late + int(3 * clock.interval_s * SECOND)
            if intake.replaying:
                return intake.version, clock.now, horizon if intake.ended else clock.now, horizon
            due = clock.before(SETTLE_S)
            if for_wind and self._site.settings.wind:
                blown = intake.wind_clock.latest.get(WIND, NEVER) + late
                due = max(min(due, blown), clock.before(WIND_SETTLE_S))
            return intake.version, clock.now, max(due - late, NEVER), horizon

    def _look(self) -> bool:
        began = time.monotonic()
        if self.done or began < self._look_at or not self._can_start():
            return False
        try:
            alarm = self._alarm = self._alarm or Alarm(self._feed(Lookout, None), self._ledger)
            with self._intake.lock:
                version, now, due, horizon = self._times(for_wind=False)
                earliest, self._intake.earliest = self._intake.earliest, FOREVER
            if version == self._looked and now == alarm.now:
                return False
            if not (more := alarm.step(earliest, now, due, horizon)):
                self._looked = version
        except BaseException:
            self._alarm, self._looked = None, -1  # it starts again from the checkpoint
            raise
        self._faulty, self._warm = _faults(alarm.feed.engine), alarm.is_warm()
        self._look_at = time.monotonic() + min(4 * (time.monotonic() - began), 0.3) * (not more)
        return more

    def _locate(self) -> bool:
        began, version, ended = time.monotonic(), self._intake.version, self._intake.ended
        if not self._can_start():
            self._intake.tick()
            self._intake.learn_interval()
        if self.done or not self._can_start():
            self.version, self.done = version, self.done or ended
            return False
        if version != self._met:
            self._met, self._met_at = version, began
        if began < min(self._locate_at, self._met_at + LULL_S):
            return False
        flooded = version - self._stepped > FLOOD and not self._intake.replaying
        self._stepped = version
        try:
            more = self._locate_once()
        except BaseException:
            self._engine, self._refreshed = None, -1
            raise
        self._locate_at = time.monotonic() + min(20 * (time.monotonic() - began), 5.0) * flooded
        return more

    def _locate_once(self) -> bool:
        feed = self._engine = self._engine or self._feed(Engine, self._model)
        engine, ended, looked = feed.engine, self._intake.ended, self._looked
        version, now, due, horizon = self._times(for_wind=True)
        self._learn_wind_interval(engine)
        closed, more = feed.advance(due)
        self._intake.judged = feed.judged
        if ended and not more:
            if looked == version:
                with self._store.write():
                    self._commit(feed, closed + engine.finish(), now, ended=True)
                    self._store.remember("finished", True)
                self.version, self.done = version, True
                return False
            more = True
        if closed or (feed.judged > self._saved_to and time.monotonic() > self._save_at):
            self._commit(feed, closed, min(now, feed.judged))
        if more or time.monotonic() < self._refresh_at:
            return more
        step = self._intake.clock.interval_s * SECOND
        behind = now - feed.judged > self._settings.late_s * SECOND + 3 * step + 2 * HOUR
        moved = feed.judged != self._refreshed_to  # which may undo a first alarm
        if not behind and (version != self._refreshed or moved or self._ledger.stirred):
            self._refresh(feed, now, horizon)
            self._refreshed, self._refreshed_to = version, feed.judged
        settled = due >= now - int(self._settings.late_s * SECOND)
        if settled and self._refreshed == version == looked and not behind:
            self.version = version
        return False

    def _commit(self, feed: Feed, closed: list[Event], now: int, ended: bool = False) -> None:
        """Events close in the same write as the state that no longer has them."""
        began, engine = time.monotonic(), feed.engine
        checkpoint = feed.checkpoint()
        self._save_at = began + max(CHECKPOINT_S, 50 * (time.monotonic() - began))
        doubts = {event.id: self._doubt(event, feed, ended) for event in closed}
        with self._store.write():
            self._ledger.close(closed, engine.open_ids(), doubts)
            if ended:
                self._ledger.refresh([], {}, FOREVER, now, None)
            self._store.change("DELETE FROM checkpoint")
            self._store.change("INSERT INTO checkpoint VALUES (?, ?)", feed.judged, checkpoint)
            self._limits(now)
        self._saved_to = feed.judged

    def _refresh(self, feed: Feed, now: int, horizon: int) -> None:
        began, state, renewed = time.monotonic(), feed.engine.state, self._ledger.renewed
        stirred, self._ledger.stirred = self._ledger.stirred, False
        if stirred or state.tracks or state.spans or state.cutter.piece or self._ledger.any_open():
            events = feed.peek(horizon)
            areas = {event.id: self._downwind(feed, event, now) for event in events}
            self._ledger.refresh(events, areas, feed.judged, now, renewed)
        self._limits(now)
        self._refresh_at = began + min(3 * (took := time.monotonic() - began), took + 30)

    def _limits(self, now: int) -> None:
        if now >= self._limited_at:  # an earlier mean must not close what a later one opened
            self._limited_at, found = now, limits.means(self._store, self._settings.limits, now)
            limits.announce(self._alerts, found, now)

    def _downwind(self, feed: Feed, event: Event, now: int) -> list[Footprint] | None:
        engine = feed.engine
        if not (self._settings.levels and engine.dispersion):
            return None
        grid, back = Grid(0, 60.0), int((RECENT_S + 2 * engine.wind_interval_s) * SECOND)
        stop = now // MINUTE + 1
        wind = feed.wind(now - back, stop * MINUTE)
        wind = grid.wind(wind, engine.wind_interval_s, stop - grid.rows_in(RECENT_S), stop)
        findings, levels = list(event.findings), self._settings.levels
        return footprints(engine.dispersion, findings, wind, 60.0, levels, engine.state.bias)

    def _doubt(self, event: Event, feed: Feed, ended: bool) -> str | None:
        """Why the end of an event is no all clear, if it is not."""
        if ended:
            return "The replay has ended."
        if (event.end - event.start).value > RELEARNED:
            return "After a day, a steady release is learned as the sensors' baseline."
        since, until = event.end.value, min(event.end.value + BLIND, feed.judged)
        counts = self._store.query(
            "SELECT name, count(*) FROM readings JOIN sensors ON number = sensor "
            "WHERE time >= ? AND time < ? GROUP BY sensor",
            *(since, until),
        )
        least = (until - since) / (feed.engine.interval_s * SECOND) / 2
        watching = {name for name, count in counts if count >= least} - _faults(feed.engine).keys()
        if blind := sorted(set(event.sensors) - watching):
            return (
                f"These sensors, which saw it, have since been silent or faulty: {listing(blind)}."
            )
        others = "SELECT 1 FROM events WHERE open AND NOT planned AND engine_id != ? AND start < ?"
        state = feed.engine.state
        piece = state.cutter.piece
        if state.tracks or (piece and piece.alarm) or self._store.one(others, event.id, until):
            return "Another release may be going on."
        return None

    def _learn_wind_interval(self, engine: Engine) -> None:
        if not self._wind_known:
            times = self._store.query("SELECT time FROM wind ORDER BY time DESC LIMIT 20")
            if len(times) < 3:
                return
            step = step_of(np.sort(np.ravel(times)), np.ones(len(times), bool))
            self.wind_interval_s, self._wind_known = step / SECOND, len(times) == 20
        engine.wind_interval_s = engine.state.history.wind_interval_s = self.wind_interval_s

    def series(self, sensors: list[str], hours: float) -> dict[str, Any]:
        intake, names = self._intake, self._store.names
        if intake.clock.now is None or not names:
            return {"times": [], "names": [], "reading": []}
        highest = sorted(names, key=lambda name: -intake.values.get(name, -np.inf))
        chosen = sorted(
            [name for name in sensors if name in names][:PLOTTED_SENSORS]
            or highest[:PLOTTED_SENSORS]
        )
        step = int(max(hours * HOUR / PLOTTED_ROWS, intake.clock.interval_s * SECOND))
        span = intake.clock.now - int(hours * HOUR), intake.clock.now + step
        peaks = self._store.peaks(*span, step, [names.index(name) for name in chosen])
        table = peaks.rename(columns=dict(enumerate(names))).reindex(columns=chosen)
        shown: dict[str, Any] = plain(series(step / SECOND, reading=table))
        return shown

    def shown(self) -> dict[str, Any]:
        now, wind = self._intake.clock.now, None
        if now is not None:
            back = int(max(300, 2 * self.wind_interval_s) * SECOND)
            wind = mean_wind(self._store.wind(now - back, now + MINUTE))
        columns = ("id", "open", "planned", "start", "stop", "summary")
        sql = f"SELECT {', '.join(columns)} FROM events ORDER BY open DESC, start DESC LIMIT 100"
        events = [dict(zip(columns, row, strict=True)) for row in self._store.query(sql)]
        for event in events:
            event |= {name: event[name] / SECOND for name in ("start", "stop")}
        means = [] if now is None else limits.means(self._store, self._settings.limits, now)
        rates = [asdict(mean) | {"text": str(mean)} for mean in means]
        return {"wind": wind, "events": events, "limits": rates}


def _faults(engine: Engine) -> dict[str, str]:
    """Sensors whose every reading of the last quarter of an hour was left out."""
    history = engine.state.history
    recent = history.rows(
        max(history.stop - history.grid.rows_in(900), history.first), history.stop
    )
    read, found = np.isfinite(recent.baseline), dict[str, str]()
    for flag, state in ((Flag.DROPOUT, "far below the background"), (Flag.STUCK, "stuck")):
        always = read.any(axis=0) & ((recent.flags & int(flag) > 0) | ~read).all(axis=0)
        found |= {history.sensors[k]: state for k in np.flatnonzero(always)}
    return found
