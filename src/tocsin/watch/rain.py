"""Watching rain. Warnings are worked out afresh from the totals, so late readings count."""

import copy
import json
import time
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.rain.detect import detect
from tocsin.rain.levels import LEVELS
from tocsin.rain.model import RainModel, choose_method, lead_of
from tocsin.rain.network import Network
from tocsin.rain.train import model_before, refits
from tocsin.readings.calendar import HOUR, Calendar
from tocsin.readings.rainfall import Rainfall
from tocsin.readings.times import DAY, SECOND, zone_of
from tocsin.readings.words import listing
from tocsin.report.kit import plain, series
from tocsin.report.rain_prose import chance, zone_name
from tocsin.site import RainSite
from tocsin.site.settings import RainWatch
from tocsin.watch.alerts import Alerts
from tocsin.watch.intake import Intake
from tocsin.watch.judge import Judge
from tocsin.watch.levels import Levels, Outlook
from tocsin.watch.notices import iso
from tocsin.watch.store import FOREVER, NEVER, Store
from tocsin.watch.totals import NEEDED_DAYS, Totals

ROWS_AT_ONCE, MAX_LISTED = 2000, 500_000
PLOTTED_GAUGES = 8


def warning_rows(store: Store, since: int, until: int, most: int = MAX_LISTED) -> str:
    """JSON: the rows of `warnings.csv` by time of issue, the latest `most` of them."""
    found: str = store.one(
        "SELECT json_group_array(json_object('time', time, 'zone', zone, 'probability', "
        "probability, 'level', coalesce(override, level), 'issued_at', issued_at, 'drivers', "
        "drivers, 'model_level', level)) FROM (SELECT * FROM (SELECT * FROM warnings WHERE "
        "issued > ? AND issued <= ? ORDER BY issued DESC LIMIT ?) ORDER BY issued, place)",
        *(since, until, most),
    )
    return found


def calendar_for(site: RainSite, settings: RainWatch, model: RainModel | None) -> Calendar:
    section = site.settings.readings
    if section is None:
        raise InputError('Give the unit of the rain under [readings], such as unit = "mm".')
    if site.has_readings or model:
        return model.calendar if model else site.readings.calendar
    hours = max((settings.interval_s or 0) / 3600, 1)
    if not (site.settings.threshold and settings.interval_s) or hours % 1 or 24 % hours:
        raise InputError(
            "Rain levels need past readings under [readings], or a model, or else your own rule "
            "under [threshold] with an interval_s under [watch] that divides a day."
        )
    ends = section.day_ends if hours == 24 else None
    return Calendar(site.timezone or "UTC", int(hours), 60 * ends.hour + ends.minute if ends else 0)


class RainJudge(Judge):
    def __init__(
        self,
        site: RainSite,
        settings: RainWatch,
        intake: Intake,
        alerts: Alerts,
        model: RainModel | None,
        seed: int,
    ) -> None:
        self._site, self._settings, self._intake, self._seed = site, settings, intake, seed
        self._store, self._alerts, self._given = intake.store, alerts, model
        self._calendar = calendar = calendar_for(site, settings, model)
        self._lead = lead_of(calendar, settings.lead_h)
        self._totals = Totals(site, calendar, intake)
        self._levels = Levels(site, self._store, alerts, settings.alert_from)
        self._rain: Rainfall | None = None
        self._trained: dict[int, RainModel | None] = {}
        self._pause_until = self._settles_at = 0.0
        self._stop = NEVER
        self._announced: bool | None = None  # whether the newest row was settled at the time
        self._whole = Network.of(site) if site.has_readings else None
        self._own_rule = not model and bool(choose_method(site, None, None)[1].get("alpha"))
        if whole := self._whole:
            begin, end = calendar.bounds(whole.first, whole.first + len(whole))[[0, -1]].tolist()
            intake.clock.plausible = range(begin, end + 2 * calendar.step_h * HOUR)
        if model:
            self._check(model)
        elif not self._own_rule and not self._model_at(FOREVER)[0]:
            raise InputError(
                "There is too little earlier rain to learn from: it takes half a year. Give a "
                "model, or your own rule under [threshold]."
            )
        # The last row that alerts have been raised for, with its levels.
        self._newest: int | None = self._store.fact("newest row")
        # Which readings were new at a crash is not known, so the last days are done again.
        self._next = None if self._newest is None else self._newest - calendar.steps(48)
        self.jobs = {"detection": self._step}

    def _check(self, model: RainModel) -> None:
        """That it suits the site, and has a fit for the lead."""
        site = self._site
        if not site.has_readings:
            dry = np.zeros((1, len(model.gauges)), np.float32)
            site = self._site_with(Rainfall(model.calendar, model.stop, model.gauges, dry))
        model.fit(site, model.network(site), self._lead)

    def _site_with(self, rain: Rainfall) -> RainSite:
        site = copy.copy(self._site)
        vars(site)["readings"] = rain
        vars(site).pop("forecast", None)  # read again, since it changes
        return site

    def _model_at(self, row: int) -> tuple[RainModel | None, int]:
        """As in `detect`, one that has not seen this row; and the row up to which it serves."""
        if self._given or self._own_rule:
            return self._given, FOREVER
        site, whole = self._site, self._whole
        assert whole is not None
        own = max(row - whole.first, 0)
        begin, end = (refits(site, whole, own, own + 1) or [(len(whole), FOREVER - whole.first)])[0]
        if begin not in self._trained:
            method = choose_method(site, None, None)
            self._trained = {
                begin: model_before(site, whole, begin, self._lead, *method, self._seed)
            }
        return self._trained[begin], whole.first + end

    def is_ready(self) -> bool:
        return self._newest is not None

    def doubt(self) -> str | None:
        kinds = self._totals.kinds
        return f"Gauges are not believed: they send {kinds.problem}." if kinds.wrong else None

    def cautions(self) -> list[str]:
        return self._disbelief() + self._short_past()

    def _disbelief(self) -> list[str]:
        kinds = self._totals.kinds
        line = (
            f"Not believed: {listing(sorted(kinds.wrong))}. The values are {kinds.problem} under "
            "[readings]. Change that key and restart, or change what the gauges send."
        )
        return [line] * bool(kinds.wrong)

    def _short_past(self) -> list[str]:
        if (rain := self._rain) is None or self._own_rule:
            return []
        past = rain.totals[-self._calendar.steps(24 * 90) :]
        days = (~np.isnan(past)).any(axis=1).sum() * self._calendar.step_h // 24
        line = (
            f"Rain is known for {days} of the last 90 days, so the ground may be wetter than taken."
        )
        return [line] * bool(days < 80)

    def keeps_up(self) -> bool:
        return self.version == self._intake.version

    def needs_since(self) -> int:
        if self._newest is None:
            return NEVER
        return int(self._calendar.bounds(self._newest, self._newest)[0]) - NEEDED_DAYS * DAY

    def faulty(self) -> dict[str, str]:
        """Gauges with no usable total in the last three intervals. The newest may be incomplete."""
        kinds = self._totals.kinds
        wrong = dict.fromkeys(kinds.wrong, kinds.problem)
        if (rain := self._rain) is None or self._totals.live.sum() < 4:
            return wrong
        unusable = np.isnan(rain.totals[-4:]).all(axis=0)
        return {rain.gauges[k]: "no usable total" for k in np.flatnonzero(unusable)} | wrong

    def _step(self) -> bool:
        intake, totals, began = self._intake, self._totals, time.monotonic()
        if began < self._pause_until:
            return False
        with intake.lock:
            intake.tick()
            intake.learn_interval()
            version, ended, earliest = intake.version, intake.ended, intake.earliest
            now, rear = intake.clock.now, intake.clock.rear
            if now is not None:
                intake.earliest = FOREVER
        more, settled = False, True
        if now is not None:
            stop = totals.row_of(now, 1)
            if self._next is None:
                earliest, self._next = NEVER, stop
            if totals.kinds.renew(earliest, now - NEEDED_DAYS * DAY):
                earliest = NEVER  # what rested on a gauge that is no longer believed is undone
            if earliest < FOREVER:
                # A counter's glitch is known by the reading after it.
                counter = getattr(self._site.settings.readings, "counter", False)
                since = max(earliest - int(intake.clock.interval_s * SECOND) * counter, NEVER)
                if (stamp := self._store.first_reading(since)) < FOREVER:
                    self._next = min(self._next, max(totals.row_of(stamp), stop - totals.kept_rows))
            if stop != self._stop:
                self._stop, self._settles_at = stop, began + self._settings.late_s
            settled = rear is None or totals.row_of(rear, 1) >= stop or began > self._settles_at
            if self._next < stop:
                if self._newest is not None and self._next > self._newest:
                    self._announce_newest(settled=True)  # a later row has come
                self._next = self._issue(self._next, stop, settled)
                more = self._next < stop
                self._pause_until = began + min(2 * (took := time.monotonic() - began), took + 0.2)
        if not more:
            self._announce_newest(settled)
            self.version, self.done = version, ended
        return more

    def _issue(self, first: int, last_stop: int, settled: bool) -> int:
        """Issue some rows from `first`, and return where they end."""
        model, model_stop = self._model_at(first)
        stop = min(last_stop, first + ROWS_AT_ONCE, model_stop)
        self._totals.renew(first, stop)
        self._rain = rain = self._totals.rainfall()
        outlooks = self._outlooks(rain, model, first, stop)
        calendar, zones, rows = self._calendar, self._levels.zones, np.arange(first, stop)
        local = zone_of(calendar.timezone)
        names, issued = (
            calendar.names(rows + self._lead),
            calendar.starts(rows + 1).tz_convert(local),
        )
        times = names.date if calendar.daily else names.tz_convert(local)
        table = []
        for warned_of, at, own in zip(times, issued, outlooks, strict=True):
            stamps = warned_of.isoformat(), at.isoformat()
            for place, (zone, outlook) in enumerate(zip(zones, own, strict=True)):
                level = None if outlook.level < 0 else LEVELS[outlook.level]
                table.append(
                    (at.value, place, zone, *stamps, outlook.probability, level, outlook.drivers)
                )
        newest, before = self._newest, None
        with self._store.write():
            self._store.insert(
                "INSERT INTO warnings (issued, place, zone, time, issued_at, probability, level, "
                "drivers)",
                table,
                "ON CONFLICT DO UPDATE SET zone = excluded.zone, time = excluded.time, probability "
                "= excluded.probability, level = excluded.level, drivers = excluded.drivers",
            )
            self._store.change(  # of zones that the site file no longer has
                "DELETE FROM warnings WHERE issued BETWEEN ? AND ? AND place >= ?",
                *(issued[0].value, issued[-1].value, len(zones)),
            )
            overridden = bool(self._levels.overrides())
            for row, own, at in zip(rows.tolist(), outlooks, issued, strict=True):
                levels, is_last = [outlook.level for outlook in own], row == last_stop - 1
                heard = self._totals.live[row - self._totals.first]  # not from the site's record
                if (newest is None or row >= newest) and (heard or is_last):
                    if levels != before or overridden:
                        self._announce(
                            dict(zip(zones, own, strict=True)), at.value, settled or not is_last
                        )
                    newest, before = row, levels
            self._store.remember("newest row", newest)
        self._newest, self._announced = newest, None
        return stop

    def _outlooks(
        self, rain: Rainfall, model: RainModel | None, first: int, stop: int
    ) -> list[list[Outlook]]:
        """[row, zone]"""
        used = [k for k, name in enumerate(rain.gauges) if not model or name in model.gauges]
        if not (model or self._own_rule) or np.isnan(rain.totals[:, used]).all():
            return [[Outlook()] * len(self._levels.zones)] * (stop - first)
        site, problem = self._site_with(rain), None
        try:
            vars(site)["forecast"] = site.forecast if self._lead else None
        except InputError as error:
            vars(site)["forecast"], problem = None, str(error)
        since = self._calendar.starts(np.array([first + self._lead]))[0]
        lead_h = self._settings.lead_h
        result = detect(site, model, None, None, since, None, lead_h, False, self._seed, False)
        fault = problem and (
            "The forecast cannot be read",
            f"Levels rest on measured rain. {problem}",
            0,
        )
        self._alerts.fault("forecast", fault, since.value)
        chances = result.probability[:, :, 0].astype(np.float32).astype(str).astype(float)
        parts = result.level[:, :, 0].tolist(), plain(chances.tolist()), result.drivers[:, :, 0]
        return [
            [Outlook(*cell) for cell in zip(*row, strict=True)] for row in zip(*parts, strict=True)
        ]

    def _announce(self, outlooks: dict[str, Outlook], issued: int, settled: bool) -> None:
        onset = issued + (self._lead - 1) * self._calendar.step_h * HOUR
        in_force = self._levels.announce(outlooks, onset, settled)
        self._store.change(
            "UPDATE warnings SET override = (SELECT value FROM json_each(?) WHERE key = zone) "
            "WHERE issued = ?",
            *(json.dumps(in_force), issued),
        )

    def _latest(self) -> tuple[dict[str, Outlook], int]:
        """The newest levels, and when they were issued."""
        rows = self._store.query(
            "SELECT zone, level, probability, drivers, issued FROM warnings "
            "WHERE issued = (SELECT max(issued) FROM warnings)"
        )
        outlooks = {
            zone: Outlook(LEVELS.index(name) if name else -1, *rest)
            for zone, name, *rest, _ in rows
        }
        if not outlooks:
            return {}, time.time_ns()
        return {zone: outlooks.get(zone, Outlook()) for zone in self._levels.zones}, rows[0][-1]

    def _announce_newest(self, settled: bool) -> None:
        lapsed = any(time.time_ns() > own.until for own in self._levels.overrides().values())
        if lapsed or self._announced != settled:
            with self._store.write():
                self._announce(*self._latest(), settled)
            self._announced = settled

    def override(self, zone: str, level: str | None, hours: float, note: str) -> None:
        with self._store.write():
            outlooks, issued = self._latest()
            self._levels.override(zone, level, hours, note, outlooks.get(zone, Outlook()).level)
            self._announce(outlooks, issued, settled=False)

    def series(self, sensors: list[str], hours: float) -> dict[str, Any]:
        if (rain := self._rain) is None:
            return {"times": [], "names": [], "reading": []}
        rows = slice(-max(self._calendar.steps(hours), 2), None)
        table = pd.DataFrame(
            rain.totals[rows], self._calendar.starts(rain.rows[rows]), list(rain.gauges)
        )
        wettest = table.sum().nlargest(PLOTTED_GAUGES).index
        chosen = sorted([name for name in sensors if name in table][:PLOTTED_GAUGES] or wettest)
        shown: dict[str, Any] = plain(series(3600 * self._calendar.step_h, reading=table[chosen]))
        return shown

    def shown(self) -> dict[str, Any]:
        (outlooks, issued), overrides, zones = self._latest(), self._levels.overrides(), []
        for zone in self._levels.zones:
            outlook, override = outlooks.get(zone, Outlook()), overrides.get(zone)
            zones.append(
                asdict(outlook)
                | {"zone": zone, "name": zone_name(zone)}
                | {"chance": "" if outlook.probability is None else chance(outlook.probability)}
                | {"override": override and asdict(override) | {"until": iso(override.until)}}
            )
        fallen = {}
        if (rain := self._rain) is not None:
            day = pd.DataFrame(rain.totals[-self._calendar.steps(24) :], columns=list(rain.gauges))
            fallen = plain(day.astype(float).sum(min_count=1).round(1).to_dict())
        return {"zones": zones, "issued": issued / SECOND if outlooks else None, "rain": fallen}
