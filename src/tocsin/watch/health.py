"""Silence and faults, which raise alerts of their own."""

import time
from collections import defaultdict
from collections.abc import Mapping

from tocsin.readings.times import SECOND
from tocsin.readings.words import listing
from tocsin.watch.alerts import Alerts
from tocsin.watch.intake import WIND, Intake
from tocsin.watch.judge import Judge
from tocsin.watch.notices import local
from tocsin.watch.store import NEVER

SETTLE_S = 2.0  # for the rest of a backlog
GRACE_S = 60.0  # after a start, for senders to come back; and for a fault to pass by itself
BLIND = "Until this is mended, no alarm does not mean all clear."


class Health:
    def __init__(self, intake: Intake, judge: Judge, alerts: Alerts) -> None:
        self._intake, self._judge, self._alerts = intake, judge, alerts
        self._started, self._since = time.time(), dict[str, float]()
        self._last: dict[str, float] = {}  # when each part was last at fault
        self._began: int | None = intake.store.fact("began")  # the clock's first time

    def quiet_s(self) -> float:
        """For how long no sensor has brought anything new."""
        with self._intake.lock:
            clock = self._intake.clock
            if not self._intake.replaying:
                return time.time() - clock.fresh_at
            newest = max(clock.latest.values(), default=self._began)
            return 0.0 if clock.now is None or newest is None else (clock.now - newest) / SECOND

    def feed_dead(self) -> bool:
        return self.quiet_s() > self._intake.silent_s

    def states(self) -> dict[str, str]:
        """For each sensor: "ok", "waiting" for its first reading, or what is wrong."""
        intake, faulty, dead, states = self._intake, self._judge.faulty(), self.feed_dead(), {}
        with intake.lock:
            now, silent = self._now(), int(intake.silent_s * SECOND)
            for sensor in intake.sensors:
                latest = intake.clock.latest.get(sensor)
                last = self._began if latest is None else latest
                if dead or (now is not None and last is not None and now - last > silent):
                    states[sensor] = "silent"
                elif latest is None or now is None or intake.clock.now is None:
                    states[sensor] = "waiting" if latest is None else "ok"
                elif sensor in intake.late and now - intake.late[sensor] <= silent:
                    states[sensor] = "too late to be judged"
                else:
                    states[sensor] = faulty.get(sensor, "ok")
        return states

    def check(self, faults: Mapping[str, str | None]) -> None:
        """`faults` are the service's own, by part."""
        intake, alerts, wall = self._intake, self._alerts, time.time()
        onset = intake.clock.now if intake.replaying and intake.clock.now else time.time_ns()
        grace_s = min(GRACE_S, intake.silent_s)
        alerts.fault(
            "storage",
            intake.refusal and ("Readings cannot be stored", f"{intake.refusal} {BLIND}", 0),
            onset,
        )
        for part, fault in faults.items():
            if fault:  # one that comes and goes counts as one
                self._last[part] = wall
                if wall - self._since.setdefault(part, wall) > grace_s:
                    alerts.fault(f"in {part}", (f"Fault in {part}", fault, 0), onset)
            elif wall - self._last.get(part, self._started) > grace_s:
                self._since.pop(part, None)
                alerts.fault(f"in {part}", None, onset)
        if self._began is None and intake.clock.now is not None:
            intake.store.remember("began", intake.clock.now)
            self._began = intake.clock.now
        if self.feed_dead():
            if intake.replaying or wall - self._started > grace_s:
                since = local(intake.site, onset - int(self.quiet_s() * SECOND))
                text = f"Nothing new has come since {since}. {BLIND}"
                alerts.fault("feed", ("No readings are arriving", text, 0), onset, "Severe")
            return
        alerts.fault("feed", None, onset)
        # After a restart, what is wrong with a sensor is not known until the judge has caught up.
        if (now := self._now()) is not None and (
            self._judge.version >= 0 or wall - self._started > GRACE_S
        ):
            self._check_sensors(now, onset)

    def _now(self) -> int | None:
        intake = self._intake
        with intake.lock:
            now = intake.clock.now if intake.replaying else intake.clock.before(SETTLE_S)
        return None if now == NEVER else now

    def _check_sensors(self, now: int, onset: int) -> None:
        intake, states, groups = self._intake, self.states(), defaultdict(list)
        for sensor, state in sorted(states.items()):
            if state not in ("ok", "waiting"):
                groups[state].append(sensor)
        lines = [f"{state.capitalize()}: {listing(own, 50)}." for state, own in groups.items()]
        headline = f"{sum(map(len, groups.values()))} of {len(states)} sensors silent or faulty"
        text = " ".join([*lines, "What only they would see will be missed."])
        self._alerts.fault("sensors", groups and (headline, text, dict(groups)), onset)
        if getattr(intake.site.settings, "wind", None) and self._began is not None:
            silent_s = max(intake.silent_s, 3 * self._judge.wind_interval_s)
            stale = now - intake.wind_clock.latest.get(WIND, self._began) > silent_s * SECOND
            text = "Releases are still detected, but they are located and sized poorly."
            self._alerts.fault("wind", stale and ("No wind is arriving", text, 0), onset)
