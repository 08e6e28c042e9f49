"""A site's ensemble, from its `[design]` section and from what its records show."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from tocsin.dispersion.between import between
from tocsin.dispersion.models import Dispersion, knows_mass, unit_mass
from tocsin.dispersion.response import Floats
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.readings.grid import SHORTEST_S
from tocsin.readings.wind import WindRose
from tocsin.release.evidence import BLOCK_S
from tocsin.release.excess import Excess, excess_of
from tocsin.release.prior import STRIDES, USUAL_HEIGHT_M
from tocsin.release.scenarios.ensemble import Ensemble, Scenarios, Span, sector_deg
from tocsin.release.scenarios.sensor import SensorModel
from tocsin.site import GasSite

USUAL_NOISE_KG_M3 = 5e-8  # about 0.07 ppm of methane
MAX_ROWS, MAX_PAIRS, MAX_SCENARIOS = 10_000, 2_000_000, 10_000_000
PLACES = 200  # that stand for an area with no list of sources
XYZ = ["x_m", "y_m", "z_m"]


def scenarios_of(
    site: GasSite, count: int, start_s: Span, dispersion: str | None, seed: int, workers: Workers
) -> Scenarios:
    """At the site's sensors, or with none, at its candidates."""
    sensors = site.candidates if site.sensors is None else site.sensors
    if sensors is None:
        raise InputError("Scenarios need the site's sensors or candidates.")
    if count not in range(1, MAX_SCENARIOS + 1) or not -1e9 < start_s[0] <= start_s[1] < 1e9:
        raise InputError(f"Give 1 to {MAX_SCENARIOS:,} scenarios, and start_s as (first, last).")
    model = model_at(site, sensors, dispersion, workers)
    ensemble = replace(ensemble_of(site, model, sources_of(site)), start_s=start_s)
    return ensemble.draw(int(count), np.random.default_rng(seed))


def ensemble_of(
    site: GasSite,
    model: Dispersion,
    sources: pd.DataFrame,
    interval_s: float | None = None,
    past: Callable[[], Excess] | None = None,
    wary: bool = False,
) -> Ensemble:
    """From `sources` to the sensors of `model`. The last two arguments are `sensor_of`'s."""
    design, rose = site.design, rose_of(site)
    assert model.site.sensors is not None
    if not knows_mass(site):
        raise InputError(f'Scenarios in {site.unit} need the site\'s gas. Add gas = "...".')
    interval_s = interval_s or design.interval_s or SHORTEST_S
    if not 1 <= (rows := round(design.window_s / interval_s)) <= MAX_ROWS:
        raise InputError(
            f"Under [design], window_s must hold 1 to {MAX_ROWS:,} readings of {interval_s:g} s."
        )
    if len(sources) * len(model.site.sensors) > MAX_PAIRS:
        raise InputError(
            f"{len(sources):,} sources and {len(model.site.sensors):,} places for sensors make over"
            f" {MAX_PAIRS:,} pairs. List fewer, or give a wider spacing_m under [design]."
        )
    exact = not (design.model_error or sector_deg(rose))
    directions = np.unique(rose.from_deg % 360) if exact else None
    return Ensemble(
        between(model, sources[XYZ].to_numpy(float), directions),
        tuple(sources.index),
        rose,
        sensor_of(site, interval_s, past, wary),
        rows,
        interval_s,
        float(unit_mass(site)[0]),
        design.rate_kg_h,
        design.duration_s,
        simultaneous=design.simultaneous,
        model_error=design.model_error,
    )


def model_at(
    site: GasSite, sensors: pd.DataFrame, name: str | None, workers: Workers
) -> Dispersion:
    """The site's dispersion model, as if it had these sensors."""
    return Dispersion.across(replace(site, sensors=sensors), name, workers, coarse=True)


def rose_of(site: GasSite) -> WindRose:
    if site.wind_rose is None and site.wind:
        return WindRose.from_record(site.wind.values)
    return site.wind_rose or WindRose.uniform()


def sources_of(site: GasSite, count: int = PLACES) -> pd.DataFrame:
    """The listed ones, or else so many places spread over the open ground inside the fence."""
    if site.sources is not None:
        return site.sources
    assert site.area_m is not None
    enclosed = shapely.union_all(site.fence[shapely.area(site.fence) > 0])
    west, south, east, north = site.area_m if enclosed.is_empty else enclosed.bounds
    even = (0.5 + np.arange(50 * count)[:, None] * STRIDES[:2]) % 1
    xy: Floats = even * [east - west, north - south] + [west, south]
    if not enclosed.is_empty:
        xy = xy[shapely.contains_xy(enclosed, *xy.T)]
    xy = xy[site.buildings.roof_m(*xy.T) == 0][:count]
    if len(xy) < count:
        raise InputError("The area has almost no open ground. List the sources.")
    names = pd.Index([f"P{k + 1}" for k in range(count)], name="id")
    return pd.DataFrame({"x_m": xy[:, 0], "y_m": xy[:, 1], "z_m": USUAL_HEIGHT_M}, names)


def sensor_of(
    site: GasSite, interval_s: float, past: Callable[[], Excess] | None = None, wary: bool = False
) -> SensorModel:
    """As `[design]` says, or else from the site's readings: all, or those that `past` gives.

    Measured noise is white, with five-minute means as unsteady as the median sensor's. Real
    baselines wander too, so a `wary` model drifts over a window as far as the worst sensor strays.
    """
    design = site.design
    noise, drift = design.noise, design.drift_per_hour / 3600
    if noise is None and site.has_readings:
        spread = (past() if past else excess_of(site)).noise.dropna()
        if (spread > 0).any():
            noise = float(spread[spread > 0].median() * np.sqrt(max(BLOCK_S / interval_s, 1)))
            drift = drift or wary * 2 * float(spread.max()) / design.window_s
    noise = noise or USUAL_NOISE_KG_M3 / float(unit_mass(site)[0])
    return SensorModel(noise, design.detection_limit, drift * interval_s, design.dropout)
