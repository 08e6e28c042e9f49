"""A release through a site's wind record, as its sensors would read it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tocsin.dispersion.models import Dispersion, any_wind, unit_mass
from tocsin.dispersion.response import Floats, Ints, Places
from tocsin.dispersion.surface import wind_known
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.readings.grid import SHORTEST_S, Grid
from tocsin.readings.record import Record
from tocsin.readings.wind import WIND_COLUMNS
from tocsin.readings.words import id_key, quoted, suggestion
from tocsin.release.blind import Raster, cell_centres
from tocsin.site import GasSite

CHUNK_ROWS, MAX_VALUES = 20_000, 100_000_000
BREATHING_HEIGHT_M = 1.5
MAP_CELLS = 3000, 16_000  # over open ground, and among buildings
FRAMES, MEAN_ROWS = 40, 240


@dataclass(frozen=True, eq=False)
class Plume:
    """Concentrations at breathing height, in the site's unit."""

    mean: Raster  # while the release lasts
    times: pd.DatetimeIndex
    frames: Floats  # [time, north to south, west to east]


@dataclass(frozen=True, eq=False)
class Release:
    """A steady release from a listed source."""

    dispersion: Dispersion  # of the site's sensors, followed by the cells of its map
    wind: Record = field(repr=False)
    source: str
    rate_kg_h: float
    start: pd.Timestamp
    end: pd.Timestamp
    sensors: list[str]
    cells: Ints | None  # [north to south, west to east], numbered as sensors

    @classmethod
    def of(
        cls,
        model: Dispersion,
        record: Record,
        source: str,
        rate: float,
        start: pd.Timestamp,
        end: pd.Timestamp,
    ) -> "Release":
        site, cells = model.site, None
        assert site.sensors is not None
        assert site.sources is not None
        assert site.area_m is not None
        sensors = list(site.sensors.index)
        if model.name != "imported":
            x, y = cell_centres(site.area_m, MAP_CELLS[model.name != "puff"])
            tallest = site.buildings.heights_m.max(initial=0) or np.inf  # low in a scale model
            z = min(BREATHING_HEIGHT_M, tallest / 2) + site.buildings.roof_m(x.ravel(), y.ravel())
            mapped = pd.DataFrame({"x_m": x.ravel(), "y_m": y.ravel(), "z_m": z})
            cells = np.arange(x.size).reshape(x.shape)
            model = replace(model, site=replace(site, sensors=pd.concat([site.sensors, mapped])))
            vars(model.site)["wind"] = record  # already read
        before, after = (pd.Timedelta(seconds=s) for s in (record.interval_s, model.flight_s))
        wind = record.values.loc[start - before : end + after]
        if not wind_known(wind).any():
            raise InputError("The wind record has no values while the release lasts.")
        xyz = site.sources.loc[[source], ["x_m", "y_m", "z_m"]].to_numpy(float)[0]
        model = model.from_source(xyz, wind, record.interval_s)
        return cls(model, record, source, rate, start, end, sensors, cells)

    def readings(self) -> pd.DataFrame:
        """For each row of the wind record, in the site's unit. NaN with no wind."""
        times, interval_s = self.wind.values.index, self.wind.interval_s
        grid = Grid(pd.DatetimeIndex(times)[0].value, interval_s)
        values = self._values(grid, grid.rows_of(times, interval_s), self.sensors)
        return pd.DataFrame(values, times, self.sensors)

    def plume(self) -> Plume | None:
        """From the start until the gas has crossed the area, as far as the wind record goes."""
        area, wind = self.dispersion.site.area_m, self.wind
        if self.cells is None or area is None:
            return None
        left_s = (wind.values.index[-1] - self.start).total_seconds() + wind.interval_s
        lasts_s = min((self.end - self.start).total_seconds(), left_s)
        speed = max(1.0, wind.values["wind_speed_m_s"].median()) / 3  # gas lingers near the ground
        span_s = min(lasts_s + self.dispersion.reach_m / speed, left_s)
        grid = Grid(self.start.value, min(max(span_s // FRAMES, 1.0), wind.interval_s))
        shown, during = (
            np.unique(np.linspace(0, grid.rows_in(seconds) - 1, count).astype(int))
            for seconds, count in ((span_s, FRAMES), (lasts_s, MEAN_ROWS))
        )
        rows = np.union1d(shown, during)
        values = pd.DataFrame(self._values(grid, rows, self.cells.ravel().tolist()), rows)
        mean = Raster(area, values.loc[during].mean().to_numpy()[self.cells])
        return Plume(mean, grid.times_of(shown), values.loc[shown].to_numpy()[:, self.cells])

    def _values(self, grid: Grid, rows: Ints, sensors: list[Any]) -> Floats:
        site, record = self.dispersion.site, self.wind
        assert site.sources is not None
        place = Places.at(*site.sources.loc[[self.source], ["x_m", "y_m", "z_m"]].to_numpy().T)
        lead = grid.rows_in(self.dispersion.flight_s) + 1
        values = np.full((len(rows), len(sensors)), np.nan)
        breaks = (np.diff(rows // CHUNK_ROWS) > 0) | (np.diff(rows) > 8 * lead)
        for part in np.split(np.arange(len(rows)), np.flatnonzero(breaks) + 1):
            first, stop = int(rows[part[0]]) - lead, int(rows[part[-1]]) + 2
            first = max(first, int(grid.rows_of(record.values.index[:1])[0]))
            wind = grid.wind(record.values, record.interval_s, first, stop)
            part = part[wind_known(wind)[rows[part] - first]]
            if len(part):
                local = rows[part] - first
                response = self.dispersion.response(
                    wind, grid.interval_s, sensors, record.interval_s
                )
                emission = self._emission(grid, first, stop)
                signal = response.signal(place, emission, local[:, None] + np.arange(2))[0]
                values[part] = signal / unit_mass(site, wind)[local, None]
        return values

    def _emission(self, grid: Grid, first: int, stop: int) -> Floats:
        """kg/s, as a mean over each row."""
        edges = (grid.times(first, stop + 1) - self.start).total_seconds().to_numpy()
        seconds = np.diff(edges.clip(0, (self.end - self.start).total_seconds()))
        return np.asarray(self.rate_kg_h / 3600 * seconds / grid.interval_s)


@dataclass(frozen=True, eq=False)
class Simulation:
    site: GasSite
    release: Release
    readings: pd.DataFrame = field(repr=False)

    @property
    def unit(self) -> str:
        return self.site.unit or "mg/m3"

    def to_dataframe(self) -> pd.DataFrame:
        """A row per wind row, a column per sensor: the table of `readings.csv`."""
        return self.readings


def plan_release(
    site: GasSite,
    source: str,
    rate_kg_h: float | None,
    mass_kg: float | None,
    start: pd.Timestamp | None,
    duration_s: float | None,
    dispersion: str | None,
    workers: Workers,
) -> Release:
    """Check what was asked for against the site."""
    if site.sensors is None or site.sources is None:
        needs = {"sensors": site.sensors, "sources": site.sources}
        lacks = " and ".join(name for name, given in needs.items() if given is None)
        raise InputError(f"To simulate a release, the site file needs {lacks}.")
    names = {id_key(name): name for name in site.sources.index}
    if id_key(source) not in names:
        raise InputError(f"Unknown source {quoted(source)}. {suggestion(source, names.values())}")
    if (rate_kg_h is None) == (mass_kg is None):
        raise InputError("Give either a rate in kg/h or a mass in kg.")
    for name, value in {"rate": rate_kg_h, "mass": mass_kg, "duration": duration_s}.items():
        if value is not None and not 1e-30 < value < 1e9:
            raise InputError(f"The {name} must be above 0 and below 1e9, not {value:g}.")
    model = Dispersion.across(site, dispersion, workers, coarse=False)
    wind = _driving(model, start, duration_s)
    times = wind.values.index
    first, end = times[0], times[-1] + pd.Timedelta(seconds=wind.interval_s)
    start = first if start is None else start
    if not first <= start < end:
        raise InputError(
            f"The release starts outside the wind record, which runs from {first:%Y-%m-%d %H:%M} "
            f"to {end:%Y-%m-%d %H:%M} UTC."
        )
    if duration_s is not None:
        end = start + pd.Timedelta(seconds=max(duration_s, 1e-3))
    if rate_kg_h is None:
        assert mass_kg is not None
        rate_kg_h = mass_kg * 3600 / (end - start).total_seconds()
    return Release.of(model, wind, names[id_key(source)], rate_kg_h, start, end)


def _driving(model: Dispersion, start: pd.Timestamp | None, duration_s: float | None) -> Record:
    """The site's wind. A model that needs none can do with rows until the gas has passed."""
    site = model.site
    assert site.sensors is not None
    if site.wind is not None:
        return (
            site.wind if model.needs_wind else replace(site.wind, values=any_wind(site.wind.values))
        )
    if model.needs_wind:
        raise InputError("To simulate a release, the site file needs [wind], with its file.")
    if start is None or duration_s is None:
        raise InputError("With no wind record, give the release's start and duration.")
    interval_s = site.design.interval_s or SHORTEST_S
    rows = int(np.ceil((duration_s + model.flight_s) / interval_s))
    if rows * (len(site.sensors) + len(WIND_COLUMNS)) > MAX_VALUES:
        raise InputError(
            f"The release would fill {rows:,} rows. Shorten it, or give a longer interval_s under "
            "[design]."
        )
    times = Grid(start.value, interval_s).times(0, rows).rename("time")
    return Record(any_wind(pd.DataFrame(np.nan, times, list(WIND_COLUMNS))), interval_s)
