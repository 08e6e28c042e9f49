"""The recent rain of a live network: the site's record, with the stored readings laid over it."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tocsin.errors import InputError
from tocsin.rain.network import positions
from tocsin.readings.calendar import HOUR, Calendar
from tocsin.readings.gauges import Gauge, Singles, differenced, gauge_of
from tocsin.readings.intervals import span_of, summed
from tocsin.readings.rainfall import Rainfall
from tocsin.readings.screening import screen
from tocsin.readings.times import DAY, SECOND, Flags
from tocsin.readings.units import MM_PER_UNIT
from tocsin.site import RainSite
from tocsin.watch.intake import SURE_STAMPS, Intake
from tocsin.watch.kinds import Kinds
from tocsin.watch.store import FOREVER, NEVER

NEEDED_DAYS = 110  # the longest window of any method, and the memory of a level
KEPT_VALUES = 3_000_000  # more past, where it is cheap, lets screening know the gauges better
READ_AT_ONCE = 200_000


class Totals:
    """`values` is [row, gauge] in mm, from the calendar's row `first`, before screening."""

    def __init__(self, site: RainSite, calendar: Calendar, intake: Intake) -> None:
        section = site.settings.readings
        assert section is not None
        self._site, self._section, self._intake, self.calendar = site, section, intake, calendar
        self._record = site.readings if site.has_readings else None
        self._ends, self._dated = section.ends, calendar.daily and section.own_dates
        self.gauges = list(self._record.gauges if self._record else ())
        self.first, self.values = 0, np.empty((0, len(self.gauges)), np.float32)
        self.live = np.empty(0, bool)  # [row]: whether any of it was read live
        self.kinds = Kinds(intake.store, section.counter)

    @property
    def kept_rows(self) -> int:
        needed = self.calendar.steps(24 * NEEDED_DAYS)
        return max(needed, KEPT_VALUES // max(len(self._intake.sensors), 1))

    def row_of(self, stamp: int, later: int = 0) -> int:
        """The row that a reading counts in, or the reading so many steps later."""
        step = self._step
        gauge = Gauge(np.array([stamp + later * step]), np.zeros(1, "f4"), step, self._ends)
        return span_of({"": gauge}, self.calendar, step, self._dated).start

    def renew(self, first: int, stop: int) -> None:
        """Work out these rows afresh, and end with them."""
        start = first - self.kept_rows
        origin = self._record.first if self._record else first
        if (played := self._intake.store.first_reading(NEVER)) < FOREVER:
            origin = min(origin, self.row_of(played))
        # Screening counts days from the first row, so whole days are dropped.
        start = origin + max(start - origin, 0) // 24 * 24
        needed = max(start, first - self.calendar.steps(24 * NEEDED_DAYS))
        if not self.first <= needed <= first <= self.first + len(self.values):
            self.first, first = min(start, first), min(start, first)
        start = max(start, self.first)
        kept = slice(start - self.first, first - self.first)
        names = self._intake.store.names
        self.gauges += sorted(set(names) - set(self.gauges))
        values = np.full((stop - start, len(self.gauges)), np.nan, np.float32)
        live = np.zeros(stop - start, bool)
        values[: first - start, : self.values.shape[1]] = self.values[kept]
        live[: first - start] = self.live[kept]
        if record := self._record:
            end = min(stop, record.first + len(record.totals))
            if self._intake.replaying and played < FOREVER:  # the rest is still to come
                end = min(end, self.row_of(played))
            rows = np.arange(max(first, record.first), end)
            values[rows - start, : len(record.gauges)] = record.totals[rows - record.first]
        per_row = len(self.gauges) * self.calendar.step_h * HOUR // self._step
        size = max(READ_AT_ONCE // max(per_row, 1), 24)
        for row in range(first, stop, size):
            part = slice(row - start, min(row + size, stop) - start)
            live[part] = self._overlay(values[part], row)
        self.first, self.values, self.live = start, values, live

    def rainfall(self) -> Rainfall:
        totals, gauges = self.values.copy(), tuple(self.gauges)
        xy = positions(self._site, gauges)
        screen(totals, xy, self.calendar.step_h)
        return Rainfall(self.calendar, self.first, gauges, totals, xy=xy)

    @property
    def _step(self) -> int:
        return min(round(self._intake.clock.interval_s * SECOND), self.calendar.step_h * HOUR)

    def _overlay(self, values: Singles, first: int) -> Flags:
        """Write in the totals of the stored readings. Returns which rows had any."""
        section, store, step = self._section, self._intake.store, self._step
        bounds = self.calendar.bounds(first, first + len(values))
        # Earlier stamps show each gauge's step, and earlier days a counter's habit of resets.
        interval = self.calendar.step_h * HOUR  # the longest step that a gauge may have
        before = max(30 * step, SURE_STAMPS * interval, 5 * DAY * section.counter)
        after = max(interval, 15 * step)
        samples = store.readings(int(bounds[0]) - before, int(bounds[-1]) + after)
        live = np.zeros(len(values), bool)
        columns, mm = {name: k for k, name in enumerate(self.gauges)}, MM_PER_UNIT[section.unit]
        for number, times, counts in samples.by_sensor():
            if (name := store.names[number]) not in columns:
                continue  # it came a moment ago, and the next pass has it
            if name in self.kinds.wrong:
                continue
            gauge = gauge_of(times, counts, mm, self._ends, section.counter)
            if len(times) < SURE_STAMPS:
                gauge = replace(gauge, step=step)
            with suppress(InputError):  # no running total: the gauge shows as unusable
                gauge = differenced(gauge, counts * mm, name) if section.counter else gauge
                if np.isfinite(gauge.values).any():
                    totals = summed(gauge, self.calendar, bounds, step, self._dated, Counter())
                    np.copyto(values[:, columns[name]], totals, where=np.isfinite(totals))
                    live |= np.isfinite(totals)
        return live
