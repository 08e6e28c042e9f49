"""Made-up sites of any size: python benchmarks/sites.py KIND SIZE SEED FOLDER."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import shapely
from timing import DATA

import tocsin
from tocsin.site.buildings import Buildings

START = pd.Timestamp("2023-01-01", tz="UTC")
BATCH = 100  # readings in a request
GAS = """\
hazard = "release"
gas = "methane"
origin = {{ lon = -105.1, lat = 40.6 }}
sensors = "sensors.csv"
sources = "sources.csv"
readings = {{ file = "readings.csv", unit = "ppm" }}
wind = {{ file = "wind.csv", height_m = {height_m} }}
"""
LIVE = """\
hazard = "release"
gas = "methane"
sensors = "sensors.csv"
readings = { unit = "ppm" }
wind = { height_m = 3 }
watch.interval_s = 60
"""
RAIN = """\
hazard = "rain"
name = "Tuscany"
timezone = "UTC"
sensors = "sensors.csv"
readings = { file = "readings.csv", unit = "mm" }
emergencies = { file = "emergencies.csv" }
"""


def pad(folder, rng, days, sensors=20):
    """A ring of sensors around ten sources, with a four-hour release in each week begun."""
    _places(folder, "sensors", 100 * np.exp(2j * np.pi * np.arange(sensors) / sensors))
    _places(folder, "sources", rng.uniform(-60, 60, (10, 2)) @ [1, 1j])
    (folder / "site.toml").write_text(GAS.format(height_m=3))
    _records(folder, rng, 1440 * days, range(600, 1440 * days, 10_080), 240)


def network(folder, rng, sensors):
    pad(folder, rng, 1, sensors)


def fence(folder, rng, candidates):
    pad(folder, rng, 2, 8)
    _places(folder, "candidates", 110 * np.exp(2j * np.pi * np.arange(candidates) / candidates))
    _add(folder, 'candidates = "candidates.csv"')


def town(folder, rng, blocks):
    """Blocks of 60 m on a square grid, with 20 m streets."""
    side = int(np.ceil(np.sqrt(blocks)))
    north, west = 80.0 * np.array(np.divmod(np.arange(blocks), side)) - 40 * side
    boxes = shapely.box(west, north, west + 60, north + 60)
    built = Buildings(boxes, rng.uniform(15, 40, blocks))
    _streets(folder, rng, built, "cell_m = 5", "particles = 3000")


def downtown(folder, rng, _):
    built = tocsin.Site.build(buildings=DATA / "buildings" / "oklahoma_city.geojson").buildings
    _streets(folder, rng, built)


def live(folder, rng, sensors):
    """No records, but five hours of quiet minutes to post."""
    names = _places(
        folder, "sensors", (np.arange(sensors) % 40 + 1j * (np.arange(sensors) // 40)) * 25
    )
    (folder / "site.toml").write_text(LIVE)
    _posts(folder, (post for number in range(300) for post in minute(rng, names, number)))


def minute(rng, names, number, raised=()):
    """Paths and bodies. The raised sensors come in the last."""
    stamp = (START + pd.Timedelta(minutes=number)).isoformat()
    values = rng.normal(2, 0.03, len(names)).round(4)
    values[list(raised)] += 5
    order = sorted(range(len(names)), key=raised.__contains__)
    wind = [{"time": stamp, "wind_speed_m_s": 3, "wind_from_deg": 270}]
    return [("/wind", json.dumps(wind)), *_batches(stamp, {names[k]: values[k] for k in order})]


def region(folder, rng, gauges, years=10, step="D"):
    """Gauges under passing storms, 5% of their values missing, and 100 emergencies a year."""
    times = pd.date_range(f"{2023 - years}-01-01", "2023-01-01", freq=step, inclusive="left")
    places = rng.uniform([10, 43], [12, 44], (gauges, 2)).round(4)
    daily = step == "D"
    weather = pd.Series(rng.normal(size=len(times))).ewm(span=2 if daily else 16).mean()
    storm = (weather / weather.std() - (0.5 if daily else 1.3)).clip(0).to_numpy("f4")
    rain = rng.standard_exponential((gauges, len(times)), "f4") * storm * (15 if daily else 3)
    rain, odds = rain.round(1), storm.astype(float) ** 3
    row = rng.choice(len(times), 100 * years, p=odds / odds.sum())
    spots = pd.DataFrame(places[rain[:, row].argmax(axis=0)], times[row], ["lon", "lat"])
    ids = [f"G{number}" for number in range(gauges)]
    (folder / "site.toml").write_text(RAIN)
    pd.DataFrame(places, ids, ["lon", "lat"]).to_csv(folder / "sensors.csv", index_label="id")
    spots.to_csv(folder / "emergencies.csv", index_label="time")
    columns = [pa.array(own, mask=rng.random(len(own)) < 0.05) for own in rain]
    _wide(folder, times.strftime("%Y-%m-%d" if daily else "%Y-%m-%d %H:%M"), columns, ids)
    return ids


def hourly(folder, rng, gauges):
    """Three years of hours, and the next four days to post."""
    ids = region(folder, rng, gauges, 3, "h")
    stamps = pd.date_range(START, periods=96, freq="h").map(pd.Timestamp.isoformat)
    rain = pd.DataFrame(rng.exponential(0.3, (len(stamps), gauges)).round(1), stamps, ids)
    _posts(folder, (post for stamp, row in rain.iterrows() for post in _batches(stamp, row)))


def press(folder, rng, items):
    region(folder, rng, 5, 1)
    titles = [
        "Alluvione a {}, {} case allagate",
        "Frana a {}: {} famiglie evacuate",
        "Allerta meteo a {}, domani attesi {} millimetri",
        "Calcio, {} vince davanti a {} tifosi",
    ]
    towns = ["Firenze", "Pisa", "Lucca", "Siena", "Arezzo", "Livorno", "Prato", "Milano"]
    table = {
        "title": [rng.choice(titles).format(rng.choice(towns), k + 2) for k in range(items)],
        "published": START - pd.to_timedelta(rng.integers(1, 3650, items), "D"),
    }
    pd.DataFrame(table).to_csv(folder / "headlines.csv", index=False)


def _places(folder, name, points):
    ids = [f"{name[:2]}{k}" for k in range(len(points))]
    table = pd.DataFrame({"id": ids, "x_m": points.real, "y_m": points.imag, "z_m": 2.0})
    table.to_csv(folder / f"{name}.csv", index=False)
    return ids


def _add(folder, *lines):
    with (folder / "site.toml").open("a") as file:
        print(*lines, sep="\n", file=file)


def _streets(folder, rng, buildings, *keys):
    """16 sensors at random in the streets, five sources near the middle, and one release."""
    low, high = np.reshape(shapely.total_bounds(buildings.footprints), (2, 2))
    xy = rng.uniform(low, high, (1000, 2))
    points = xy[buildings.roof_m(*xy.T) == 0] @ [1, 1j]
    _places(folder, "sensors", points[:16])
    _places(folder, "sources", points[16:][np.abs(points[16:] - points.mean()).argsort()[:25:5]])
    buildings.to_dataframe().to_csv(folder / "buildings.csv", index=False)
    (folder / "site.toml").write_text(GAS.format(height_m=50))
    _add(folder, 'buildings = "buildings.csv"', "roughness_m = 0.3", *keys)
    _records(folder, rng, 240, [180], 30, rate_kg_h=50, turning=0.1)


def _records(folder, rng, minutes, starts, lasting, rate_kg_h=5, turning=1.0):
    """Wind that wanders, and noisy readings of releases from each source in turn."""
    times = pd.date_range(START, periods=minutes, freq="min", name="time")
    bearing = 200 + turning * rng.normal(0.3, 4, minutes).cumsum() + rng.normal(0, 4, minutes)
    speed = 3 * np.exp(0.4 * np.sin(np.arange(minutes) / 229) + rng.normal(0, 0.1, minutes))
    wind = pd.DataFrame({"wind_speed_m_s": speed, "wind_from_deg": bearing % 360}, times).round(1)
    wind.to_csv(folder / "wind.csv")
    (folder / "readings.csv").touch()
    site = tocsin.Site.load(folder / "site.toml")
    ids, sources, truth = list(site.sensors.index), site.sources.index, []
    values = rng.normal(2, 0.05, (minutes, len(ids)))
    for k, first in enumerate(starts):
        source, rows = sources[k % len(sources)], slice(first, first + lasting)
        site = tocsin.Site.load(folder / "site.toml", wind=wind[rows])
        values[rows] += tocsin.simulate(site, source, rate_kg_h=rate_kg_h).readings.to_numpy()
        truth.append({"start": times[first], "end": times[rows][-1], "source": source})
    pd.DataFrame(truth).assign(rate_kg_h=rate_kg_h).to_csv(folder / "truth.csv", index=False)
    _wide(folder, times.strftime("%Y-%m-%dT%H:%MZ"), list(values.round(3).T), ids)


def _wide(folder, stamps, columns, ids):
    table = pa.table([pa.array(stamps), *columns], ["time", *ids])
    pyarrow.csv.write_csv(table, folder / "readings.csv")


def _batches(stamp, values):
    rows = [{"time": stamp, "sensor": name, "value": value} for name, value in values.items()]
    return [("/readings", json.dumps(rows[k : k + BATCH])) for k in range(0, len(rows), BATCH)]


def _posts(folder, posts):
    (folder / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))


if __name__ == "__main__":
    kind, size, seed, path = sys.argv[1:]
    Path(path).mkdir(parents=True, exist_ok=True)
    globals()[kind](Path(path), np.random.default_rng(int(seed)), int(size))
