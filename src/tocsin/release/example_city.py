"""The release paper's city, first to plan a network for, and then with two unlisted leaks."""

from pathlib import Path

import numpy as np
import pandas as pd

from tocsin.dispersion.workers import Workers
from tocsin.release.simulate import plan_release
from tocsin.site import GasSite
from tocsin.site.city import intersections, paper_city
from tocsin.site.example import write_site

CITY = """\
hazard = "release"
name = "Example city"
timezone = "UTC"
roughness_m = 0.3
buildings = "buildings.csv"
cell_m = 5        # these two are coarser than the defaults, to save time
particles = 3000
"""
PLAN = """\
candidates = "candidates.csv"
wind_rose = "rose.csv"

[wind]
height_m = 80

[design]
rate_kg_h = [5, 50]
duration_s = 3600
window_s = 1800
noise = 0.02
"""
SITE = """\
sensors = "sensors.csv"

[readings]
file = "readings.csv"
unit = "mg/m3"

[wind]
file = "wind.csv"
height_m = 80
"""
SENSORS = 12
# x, y, first and last hour, kg/h
LEAKS = [(48, -110, 2, 3, 20.0), (-60, 0, 5, 6, 8.0)]


def write_plan(folder: Path) -> Path:
    """The city with no sensors yet, and a wind that is mostly from the south-west."""
    directions = np.arange(0, 360, 22.5)
    frequency = np.exp(1.5 * np.cos(np.radians(directions - 238))).round(2)
    rose = pd.DataFrame({"wind_from_deg": directions, "wind_speed_m_s": 5, "frequency": frequency})
    tables = {"buildings": paper_city().to_dataframe(), "candidates": intersections(), "rose": rose}
    return write_site(folder, CITY + PLAN, tables)


def write_example(folder: Path, sensors: pd.DataFrame, seed: int) -> Path:
    """Write the site's files and `truth.csv`, and return the site file's path."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2025-06-02", periods=420, freq="min", tz="UTC", name="time")
    bearing = 238 + 18 * np.sin(np.arange(len(times)) / 12) + rng.normal(0, 3, len(times))
    speed = rng.normal(5, 0.3, len(times))
    wind = pd.DataFrame({"wind_speed_m_s": speed, "wind_from_deg": bearing}, times).round(2)
    leaks = pd.DataFrame(LEAKS, columns=["x_m", "y_m", "start", "end", "rate_kg_h"])
    leaks[["start", "end"]] = times[0] + leaks[["start", "end"]] * pd.Timedelta(hours=1)
    tables = {"buildings": paper_city().to_dataframe(), "sensors": sensors}
    # The gas follows a wind that the vane misses by 5 degrees, on a mesh of its own.
    site = GasSite.build(
        **tables,
        sources=leaks[["x_m", "y_m"]].assign(z_m=1.0, id=leaks.index.astype(str)),
        wind={"file": wind.assign(wind_from_deg=bearing + 5), "height_m": 80},
        roughness_m=0.3,
        cell_m=10 / 3,
        particles=10_000,
    )
    gas = np.zeros((len(times), len(sensors)))
    for k, leak in leaks.iterrows():
        lasts_s = (leak["end"] - leak["start"]).total_seconds()
        gas += plan_release(
            site, str(k), leak["rate_kg_h"], None, leak["start"], lasts_s, None, Workers()
        ).readings()
    gas = gas * rng.lognormal(-0.045, 0.3, gas.shape) + rng.normal(0, 0.02, gas.shape)
    readings = pd.DataFrame(gas, times, list(sensors["id"])).round(3)
    records = {"wind": wind, "readings": readings, "truth": leaks}
    return write_site(folder, CITY + SITE, tables | records)
