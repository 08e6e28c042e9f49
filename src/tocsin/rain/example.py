"""A made-up valley: ten years of storms over 20 gauges, with floods and landslides."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from tocsin.site import Frame
from tocsin.site.example import write_site

SITE = """\
hazard = "rain"
name = "Example valley"
timezone = "Europe/Rome"
sensors = "sensors.csv"

[readings]
file = "readings.csv"
unit = "mm"

[emergencies]
file = "emergencies.csv"
since = 2015-01-01
until = 2024-12-31
"""
TEST_SINCE = "2022-01-01"
GAUGES, SPOTS = 20, 60  # spots are slopes and streams, where emergencies can happen


def make_region(seed: int) -> dict[str, pd.DataFrame]:
    """Its tables. Landslides follow rain on wet soil, and floods a single day's rain."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2015-01-01", "2024-12-31")
    points = rng.uniform(-1, 1, (GAUGES + SPOTS, 2)) * [40e3, 30e3]

    autumn = np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 310) / 365)
    weather = lfilter([0.8], [1, -0.6], rng.normal(size=len(days))) + 0.35 * autumn - 0.45
    centres = rng.uniform(-1, 1, (len(days), 1, 2)) * [50e3, 40e3]
    reach = rng.uniform(10e3, 35e3, (len(days), 1))
    storm = 0.15 + np.exp(-0.5 * (np.linalg.norm(points - centres, axis=2) / reach) ** 2)
    hills = 1 + points[:, 1] / 100e3
    rain = 24 * weather.clip(0)[:, None] ** 1.5 * storm * hills * rng.gamma(12, 1 / 12, storm.shape)

    soil = lfilter([1], [1, -0.9], rain[:, GAUGES:], axis=0)
    slope = np.arange(SPOTS) % 3 > 0
    load = np.where(slope, rain[:, GAUGES:] * soil / (70 * 170), (rain[:, GAUGES:] / 85) ** 2)
    chance = 0.4 * expit(2.2 * np.log(load + 1e-4) + rng.normal(-0.5, 0.7, SPOTS))
    day, spot = np.nonzero(rng.random(chance.shape) < chance)

    lon, lat = np.round(Frame(11.0, 44.0).to_lonlat(*points.T), 4)
    ids = [f"G{number + 1:02}" for number in range(GAUGES)]
    readings = pd.DataFrame(
        np.round(rain[:, :GAUGES] * 5) / 5, pd.Index(days.date, name="date"), ids
    )
    readings.iloc[:900, 3] = readings.iloc[3000:3120, 7] = np.nan  # a late start, and an outage
    emergencies = {"time": days.date[day], "lon": lon[GAUGES + spot], "lat": lat[GAUGES + spot]}
    return {
        "sensors": pd.DataFrame({"id": ids, "lon": lon[:GAUGES], "lat": lat[:GAUGES]}),
        "readings": readings,
        "emergencies": pd.DataFrame(emergencies).assign(
            kind=np.where(slope[spot], "landslide", "flood")
        ),
    }


def write_example(folder: Path, seed: int) -> Path:
    """Write the site's files, and return the site file's path."""
    return write_site(folder, SITE, make_region(seed))
