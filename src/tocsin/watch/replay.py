"""Playing a site's own files into the intake, as if they were happening."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.times import SECOND
from tocsin.site import GasSite
from tocsin.watch.intake import Intake, Receipt
from tocsin.watch.store import FOREVER, NEVER
from tocsin.watch.tables import series_in

BATCH = 20_000  # readings


class Replay:
    """It waits for a judge that falls behind. A restart goes on from the clock."""

    def __init__(
        self, intake: Intake, speed: float, since: pd.Timestamp | None, ready: Callable[[], bool]
    ) -> None:
        self._intake, self._speed, self._ready, site = intake, speed, ready, intake.site
        section = site.settings.readings
        if section is None or section.file is None:
            raise InputError("A replay needs the site's readings. Give file under [readings].")
        series = series_in(site, section.file, intake.spelling, site.settings.dialect(section))
        self._names = [name for name, _, _ in series]
        times = np.concatenate([stamps for _, stamps, _ in series])
        order = times.argsort(kind="stable")
        self._times = times[order]
        self._values = np.concatenate([values for _, _, values in series])[order]
        self._series = np.repeat(np.arange(len(series)), [len(own) for _, own, _ in series])[order]
        self._wind = pd.DataFrame()
        if isinstance(site, GasSite) and site.wind and site.settings.wind:
            shift = round(site.wind.interval_s * SECOND) * site.settings.wind.ends
            self._wind = site.wind.values.set_axis(site.wind.values.index.astype("int64") + shift)
        if since is not None and since.value > self._times[-1]:
            raise InputError("There are no readings after that time.")
        start = max(NEVER if since is None else since.value, int(self._times[0]))
        self._done = start - 1 if intake.clock.now is None else intake.clock.now
        self._wind_done = NEVER if since is None and intake.clock.now is None else self._done
        self._last: float | None = None
        intake.replaying = True

    def step(self) -> bool:
        intake, times, wall = self._intake, self._times, time.monotonic()
        if intake.ended or not self._ready():
            return False
        first = int(times.searchsorted(self._done, "right"))
        elapsed_s, self._last = min(wall - (self._last or wall), 1.0) + 1e-6, wall
        furthest = int(times[min(first + BATCH, len(times) - 1)])
        until = self._done + int(min(elapsed_s * self._speed * SECOND, furthest - self._done))
        rows = slice(first, int(times.searchsorted(until, "right")))
        ended = rows.stop == len(times)
        interval = round(intake.clock.interval_s * SECOND)
        wind_until = FOREVER - 1 if ended else until + interval
        wind = self._wind.loc[self._wind_done + 1 : wind_until]
        if len(wind):
            stamped = zip(wind.index.tolist(), wind.to_numpy().tolist(), strict=True)
            intake.take_wind(enumerate(stamped), Receipt())
            intake.wind_clock.advance(min(int(wind.index[-1]), until + interval))
        names = [self._names[series] for series in self._series[rows].tolist()]
        readings = zip(times[rows].tolist(), names, self._values[rows].tolist(), strict=True)
        with intake.lock:
            intake.take_readings(enumerate(readings), Receipt())
            if rows.stop:  # through a gap, the clock goes on in whole intervals
                last = int(times[rows.stop - 1])
                intake.clock.advance(last + (until - last) // interval * interval * (not ended))
            intake.clock.rear, intake.ended = intake.clock.now, ended
            intake.version += ended
        self._done, self._wind_done = until, wind_until
        return until == furthest
